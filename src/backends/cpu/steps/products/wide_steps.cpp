#include "backends/cpu/steps/products/wide_steps.hpp"

#include <cstring>

#include "backends/cpu/dynamic_range.hpp"
#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "backends/cpu/wide_products.hpp"
#include "kernels/products/wide.hpp"
#include "ops/matmul.hpp"
#include "ops/pool.hpp"

namespace halfpixel::cpu {
namespace {

class ByteOfStep final : public Step {
 public:
  ByteOfStep(Lowering& lowering, const Node& node)
      : bit_(node.op.as<ByteOf>()->bit), kernel_(lowering.machine.kernels->wide->take_bytes) {
    const Shape& shape = lowering.graph.shape(node.inputs[0]);
    inputs = {lowering.read(node.inputs[0], kDense)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = extents_of(shape).rows;
    units_are_rows = true;
    cycles = static_cast<double>(shape.element_count()) / 16;
  }

  void run(const Task& task) const override {
    for_each_run(*this, task, [&](Interval rows) {
      kernel_(task.inputs[0].row_of<int16_t>(rows.begin), rows.size() * outputs[0].width * outputs[0].channels, bit_,
              task.outputs[0].byte_row(rows.begin));
    });
  }

 private:
  int bit_;
  decltype(WideKernels::take_bytes) kernel_;
};

// As RescaleArgs takes them, with a vector to spare in each part.
std::vector<int64_t> wide_scales(const Rescale& rescale) {
  const int64_t channels = std::ssize(rescale.weight_scales);
  const int64_t step = channels + kMaxWideLanes;
  std::vector<int64_t> scales(kWideScaleParts * step);
  for (int64_t c = 0; c < step; ++c) {
    const auto part = [&](int64_t which) -> int64_t& { return scales[which * step + c]; };
    const double multiplier = rescale.multiplier(std::min(c, channels - 1));
    const HpMultiplier fixed = split_multiplier(multiplier);
    if (rescale.rounding == Rescale::Rounding::kFloatEven) {
      part(kWideFactor) = std::bit_cast<int32_t>(static_cast<float>(multiplier));
    } else if (rescale.rounding == Rescale::Rounding::kWide) {
      part(kWideFactor) = std::min<int64_t>((int64_t{fixed.mantissa} + (1 << 15)) >> 16, INT16_MAX);
      part(kWideRight) = 15 - fixed.exponent;
    } else {
      part(kWideFactor) = fixed.mantissa;
      part(kWideLeft) = std::max(fixed.exponent, 0);
      part(kWideRight) = std::max(-fixed.exponent, 0);
      part(kWideAway) = fixed.exponent < 0 ? 1 : 0;
    }
    part(kWideHalf) = (int64_t{1} << part(kWideRight)) / 2;
  }
  return scales;
}

class RescaleStep final : public Step {
 public:
  RescaleStep(Lowering& lowering, const Node& node) : kernel_(lowering.machine.kernels->wide->rescale) {
    const RescaleSums& op = *node.op.as<RescaleSums>();
    const TensorType& result = lowering.graph.type(node.outputs[0]);
    args_.count = op.shifts.size();
    args_.channels = result.shape.back();
    args_.result_bytes = static_cast<int64_t>(size_of(result.dtype));
    std::ranges::copy(op.shifts, args_.shifts.begin());
    if (const std::optional<Rescale>& rescale = op.rescale) {
      scales_ = lowering.once(node, [&] { return wide_scales(*rescale); });
      args_.scales = scales_->data();
      args_.part_step = std::ssize(*scales_) / kWideScaleParts;
      args_.channel_step = rescale->weight_scales.size() > 1 ? 1 : 0;
      args_.rounding = rescale->rounding;
      args_.narrowing = narrowing_for(rescale->output, rescale->bounds);
    }
    for (const ValueId id : node.inputs) {
      inputs.push_back(lowering.read(id, kDense));
      inputs.back().is_by_rows = inputs.size() <= args_.count;
    }
    outputs = {lowering.write_unsigned(node.outputs[0])};
    units = extents_of(result.shape).rows;
    units_are_rows = true;
    cycles = static_cast<double>(result.shape.element_count()) / 2;
  }

  void run(const Task& task) const override {
    RescaleArgs args = args_;
    if (inputs.size() > args.count) args.bias = task.inputs[args.count].row_of<int64_t>(0);
    const View& out = task.outputs[0];
    for_each_run(*this, task, [&](Interval rows) {
      for (size_t t = 0; t < args.count; ++t) args.terms[t] = task.inputs[t].row_of<int32_t>(rows.begin);
      args.pixels = rows.size() * out.width;
      kernel_(args, out.data + out.position(rows.begin) * out.width * out.stride * args.result_bytes);
    });
  }

 private:
  decltype(WideKernels::rescale) kernel_;
  std::shared_ptr<const std::vector<int64_t>> scales_;
  RescaleArgs args_;
};

// A unit is one panel of one product, which it copies first.
class WideMatMul final : public Step {
 public:
  WideMatMul(Lowering& lowering, const Node& node)
      : kernels_(*lowering.machine.kernels->wide),
        dtype_(lowering.graph.dtype(node.inputs[0])),
        transpose_b_(node.op.as<MatMul>()->transpose_b),
        matrices_(matrix_pairs(lowering.graph, node)),
        depth_(lowering.graph.shape(node.inputs[0]).back()),
        columns_(lowering.graph.shape(node.outputs[0]).back()),
        rows_(lowering.graph.shape(node.outputs[0]).element_count() / columns_ / std::ssize(matrices_)) {
    inputs = {lowering.read(node.inputs[0], kDenseExact), lowering.read(node.inputs[1], kDenseExact)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = std::ssize(matrices_) * panels_;
    scratch_bytes = depth_ * kernels_.panel_bytes;
    cycles = static_cast<double>(units * depth_) * static_cast<double>(rows_ + 4) * 4;
  }

  void run(const Task& task) const override {
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const auto [a, b] = matrices_[unit / panels_];
      const int64_t first = unit % panels_ * panel_columns_;
      const int64_t count = std::min(panel_columns_, columns_ - first);
      if (count < panel_columns_) std::fill_n(task.scratch, scratch_bytes, std::byte{0});
      const std::byte* from =
          task.inputs[1].data + (b * depth_ * columns_ + first * (transpose_b_ ? depth_ : 1)) * size_;
      if (transpose_b_) {
        size_ == 8 ? transpose<uint64_t>(from, count, task.scratch) : transpose<uint32_t>(from, count, task.scratch);
      } else {
        for (int64_t k = 0; k < depth_; ++k)
          std::memcpy(task.scratch + k * kernels_.panel_bytes, from + k * columns_ * size_, count * size_);
      }
      kernels_.matrix(
          {dtype_, task.inputs[0].data + a * rows_ * depth_ * size_, task.scratch, rows_, depth_, count, columns_},
          task.outputs[0].data + (unit / panels_ * rows_ * columns_ + first) * size_);
    }
  }

 private:
  template <class T>
  void transpose(const std::byte* from, int64_t count, std::byte* to) const {
    for (int64_t k = 0; k < depth_; ++k, from += sizeof(T), to += kernels_.panel_bytes) {
      for (int64_t n = 0; n < count; ++n) std::memcpy(to + n * sizeof(T), from + n * depth_ * sizeof(T), sizeof(T));
    }
  }

  const WideKernels& kernels_;
  DType dtype_;
  bool transpose_b_;
  std::vector<std::pair<int64_t, int64_t>> matrices_;
  int64_t depth_;
  int64_t columns_;
  int64_t rows_;
  int64_t size_ = static_cast<int64_t>(size_of(dtype_));
  int64_t panel_columns_ = kernels_.panel_bytes / size_;
  int64_t panels_ = ceil_div(columns_, panel_columns_);
};

template <class T>
bool emit(Lowering& lowering, const Node& node, std::string_view kernel) {
  lowering.emit(std::make_unique<T>(lowering, node), node, kernel);
  return true;
}

}  // namespace

bool lower_wide(Lowering& lowering, const Node& node) {
  if (node.op.is<BytesByRange>()) return lower_bytes_by_range(lowering, node);
  if (node.op.is<ArgMaxPool>()) return lower_arg_pool(lowering, node);
  if (node.op.is<ByteOf>()) return emit<ByteOfStep>(lowering, node, "split");
  if (node.op.is<RescaleSums>()) return emit<RescaleStep>(lowering, node, "wide rescale");
  if (!node.op.is<MatMul, Pool>()) return false;
  const DType dtype = lowering.graph.dtype(node.inputs[0]);
  if (dtype == DType::kFloat32 || is_byte(dtype)) return false;
  if (node.op.is<Pool>()) return lower_byte_pool(lowering, node);
  return size_of(dtype) >= 4 && emit<WideMatMul>(lowering, node, "wide matrix");
}

}  // namespace halfpixel::cpu
