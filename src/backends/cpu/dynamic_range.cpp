#include "backends/cpu/dynamic_range.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/deferred.hpp"
#include "graph/compose.hpp"
#include "graph/patterns.hpp"
#include "graph/rewriter.hpp"
#include "ops/products.hpp"
#include "ops/rearrange.hpp"

namespace halfpixel::cpu {
namespace {

using enum Binary::Kind;

// False unless every one is a whole number within int8.
Tensor as_int8(const Tensor& weights) {
  if (const Tensor stored = Deferred::before_cast(weights); stored && stored.dtype() == DType::kInt8) return stored;
  const Tensor resident = Deferred::lend(weights);
  const auto is_int8 = [](float weight) {
    return weight == std::round(weight) && weight >= INT8_MIN && weight <= INT8_MAX;
  };
  return std::ranges::all_of(resident.values<float>(), is_int8) ? resident.cast(DType::kInt8) : Tensor();
}

// Of a matrix, over its depth. They wrap, as the product's sums do.
Tensor column_sums(const Tensor& resident, bool is_transposed) {
  const Shape& shape = resident.shape();
  const int64_t length = shape.back();
  Tensor sums(DType::kInt32, {is_transposed ? shape[shape.size() - 2] : length});
  auto* to = reinterpret_cast<uint32_t*>(sums.data());
  const int8_t* from = resident.values<int8_t>().data();
  for (int64_t row = 0; row < shape[shape.size() - 2]; ++row) {
    for (int64_t i = 0; i < length; ++i) to[is_transposed ? row : i] += *from++;
  }
  return sums;
}

class RangeRewriter {
 public:
  RangeRewriter(const Graph& graph, WeightCache& weights) : graph_(graph), weights_(weights), rewriter_(graph) {}

  Graph run() && {
    for (const Node& node : graph_.nodes) {
      builder_.set_name(node.name);
      if (node.op.is<QuantizeByRange>()) {
        quantize(node);
      } else if (!multiply(node)) {
        rewriter_.copy(node);
      }
    }
    return std::move(rewriter_).finish();
  }

 private:
  // Layers that read one value share its bytes.
  const ValueIds& bytes_for(const Node& node) {
    ValueIds& made = made_[{node.inputs[0], node.op.identity()}];
    if (made.empty())
      made = builder_.add_node(BytesByRange{*node.op.as<QuantizeByRange>()}, {rewriter_[node.inputs[0]]});
    return made;
  }

  // The steps as floats are dropped in the end, unless something other than a product reads them.
  void quantize(const Node& node) {
    const ValueIds& made = bytes_for(node);
    const ValueId bytes = cast(builder_, made[0], DType::kFloat32);
    rewriter_.bind(node.outputs[0], binary(builder_, kSub, bytes, cast(builder_, made[2], DType::kFloat32)));
    rewriter_.bind(node.outputs[1], made[1]);
  }

  // Whether each sum is within one group of the range, and all that share a zero point have the same weights.
  bool suits(const Node& node, const Node& range) const {
    const size_t rank = graph_.shape(range.inputs[0]).size();
    const size_t axis = normalize_axis(range.op.as<QuantizeByRange>()->axis, rank);
    if (!node.op.is<MatMul>()) return axis <= 1 && node.input(kBiasOperand) == kAbsent;
    return range.op.as<QuantizeByRange>()->symmetric || batch_axes(graph_.shape(node.inputs[1])).element_count() == 1;
  }

  bool multiply(const Node& node) {
    const Node* range =
        node.op.is<Conv, ConvTranspose, MatMul>() ? made_by<QuantizeByRange>(graph_, node.inputs[0]) : nullptr;
    if (range == nullptr || node.inputs[0] != range->outputs[0] || graph_.constant(node.inputs[1]) == nullptr)
      return false;
    const Tensor weights = suits(node, *range) ? as_int8(*graph_.constant(node.inputs[1])) : Tensor();
    if (!weights) return false;
    const ValueIds& made = bytes_for(*range);
    const bool has_zero_points = !range->op.as<QuantizeByRange>()->symmetric;
    const bool has_one_group = builder_.shape(made[2]).element_count() == 1;
    const ValueId stored = builder_.constant(weights);
    const auto product = [&](ValueId x, ValueId zero_point) {
      const ValueId sizes = rewriter_[node.input(3)];
      return builder_.add(ProductView(node.op).on_integers({}), {x, stored, kAbsent, zero_point, kAbsent, sizes});
    };
    ValueId sums = product(made[0], has_zero_points && has_one_group ? reshape(builder_, made[2], {}) : kAbsent);
    if (has_zero_points && !has_one_group) {
      // A product takes only one zero point. Each group's adds itself times the product of ones.
      const auto* matmul = node.op.as<MatMul>();
      const ValueId of_ones =
          matmul != nullptr ? sums_of(weights, matmul->transpose_b) : product(image_of_ones(made), kAbsent);
      sums = binary(builder_, kSub, sums, binary(builder_, kMul, cast(builder_, made[2], DType::kInt32), of_ones));
    }
    rewriter_.bind(node.outputs[0], cast(builder_, sums, DType::kFloat32));
    return true;
  }

  ValueId sums_of(const Tensor& weights, bool is_transposed) {
    const auto add_up = [&](const Tensor& resident) { return column_sums(resident, is_transposed); };
    return builder_.constant(weights_.derive(weights, is_transposed ? "row sums" : "column sums", add_up));
  }

  // It is computed from a zero point, since the reference would take long to fold the convolution of a constant.
  ValueId image_of_ones(const ValueIds& made) {
    const ValueId first = slice_axis(builder_, made[2], 0, 0, 1);
    const ValueId one = cast(builder_, binary(builder_, kEqual, first, first), DType::kInt8);
    Shape dims = builder_.dims(made[0]);
    dims[0] = 1;
    return builder_.add(Expand{}, {one, builder_.list_of_dims(dims)});
  }

  const Graph& graph_;
  WeightCache& weights_;
  Rewriter rewriter_;
  Builder& builder_ = rewriter_.builder();
  std::map<std::pair<ValueId, std::string>, ValueIds> made_;  // By the value and the operator.
};

}  // namespace

std::vector<TensorType> BytesByRange::infer(const Operands& in) const {
  const TensorType scales = range.infer(in)[1];
  return {{DType::kInt8, in.shape(0)}, scales, {DType::kInt8, scales.shape}};
}

void BytesByRange::evaluate(const Operands& in, std::span<Tensor> out) const {
  const size_t length = in[0].size() / out[1].size();
  for (size_t group = 0; group < out[1].size(); ++group) {
    const std::span<const float> values = in[0].values<float>().subspan(group * length, length);
    const QuantizeByRange::Grid grid = range.fit(values);
    out[1].values<float>()[group] = grid.scale;
    out[2].values<int8_t>()[group] = static_cast<int8_t>(grid.zero_point);
    std::ranges::transform(values, out[0].values<int8_t>().begin() + static_cast<int64_t>(group * length),
                           [&](float x) { return static_cast<int8_t>(grid.step(x) + grid.zero_point); });
  }
}

Graph multiply_ranges_as_bytes(Graph graph, WeightCache& weights) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op.is<QuantizeByRange>(); })) return graph;
  return RangeRewriter(graph, weights).run();
}

}  // namespace halfpixel::cpu
