#include "backends/cpu/halves.hpp"

#include <algorithm>
#include <array>

#include "backends/cpu/float_format.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/fused.hpp"
#include "ops/gather.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"

namespace halfpixel::cpu {
namespace {

enum class Role {
  kNone,
  kProduct,  // It gains by float16.
  kCarrier,  // It is float16 on the way from one product to another.
  kMean,     // It takes float16 as it comes, and its result is small.
};

bool is_product(const Node& node) { return as_fused(node.op) != nullptr && as_fused(node.op)->has_constant_weights; }

// Its time goes in fetching weights, and its sums are long.
bool has_one_pixel(const Graph& graph, const Node& node) {
  const Shape& shape = graph.shape(node.outputs[0]);
  return std::all_of(shape.begin(), shape.end() - 1, [](int64_t length) { return length == 1; });
}

// The activations. Each is as good as its operand, unlike a rounding or an exponential, and needs no wider range.
bool suits_halves(const Unary& op) {
  using enum Unary::Kind;
  constexpr Unary::Kind kKinds[] = {kAbs, kNeg,         kTanh,      kSigmoid, kSoftplus, kLeakyRelu,
                                    kElu, kHardSigmoid, kHardSwish, kSwish,   kGelu,     kGeluTanh};
  if (op.kind == kClamp) return op.alpha <= kLargestHalf && op.beta >= -kLargestHalf;
  return std::ranges::find(kKinds, op.kind) != std::end(kKinds) && fits_in_half(std::array{op.alpha, op.beta});
}

bool has_epilogue_that_fits(const Graph& graph, const Node& node) {
  const Fused* fused = as_fused(node.op);
  if (fused == nullptr) return true;
  const Tensor* slopes = graph.constant(node.input(Fused::kSlopes));
  return (!fused->activation || suits_halves(*fused->activation)) &&
         (slopes == nullptr || fits_in_half(slopes->values<float>()));
}

Role role_of(const Graph& graph, const Node& node) {
  const Op& op = head_of(node.op);
  const auto is_float = [&](ValueId id) { return id != kAbsent && graph.dtype(id) == DType::kFloat32; };
  if (!is_float(node.input(0)) || !is_float(node.outputs[0]) || !has_epilogue_that_fits(graph, node))
    return Role::kNone;
  if (is_product(node)) return has_one_pixel(graph, node) ? Role::kNone : Role::kProduct;
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == Reduce::Kind::kMean ? Role::kMean : Role::kNone;
  if (op.is<Pool>() && has_one_pixel(graph, node)) return Role::kMean;
  if (const auto* unary = op.as<Unary>()) return suits_halves(*unary) ? Role::kCarrier : Role::kNone;
  if (const auto* binary = op.as<Binary>()) return binary->kind != Binary::Kind::kDiv ? Role::kCarrier : Role::kNone;
  return op.is<Pool, Resize, Concat, Slice, Transpose, Reshape, Gather, Pad>() ? Role::kCarrier : Role::kNone;
}

}  // namespace

bool can_carry_halves(const Graph& graph, const Node& node) { return role_of(graph, node) == Role::kCarrier; }

std::vector<bool> nodes_in_halves(const Graph& graph, const Machine& machine, const Rounding& rounding) {
  std::vector<bool> in_halves(graph.nodes.size());
  if (machine.half_kernels == nullptr) return in_halves;
  std::vector<Role> roles(graph.nodes.size());
  std::vector<bool> is_wanted(graph.values.size());  // In float16.
  std::vector<bool> reaches_product(graph.values.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    const bool leads_on =
        std::ranges::any_of(node.outputs, [&](ValueId id) { return id != kAbsent && reaches_product[id]; });
    Role& role = roles[i] = rounding.admits(node) ? role_of(graph, node) : Role::kNone;
    if (role == Role::kCarrier && !is_wanted[node.outputs[0]]) role = Role::kNone;
    if (role == Role::kMean && !leads_on) role = Role::kNone;
    for (const ValueId id : node.inputs) {
      if (id == kAbsent) continue;
      if (role == Role::kProduct || role == Role::kCarrier) is_wanted[id] = true;
      if (leads_on || is_product(node)) reaches_product[id] = true;
    }
  }
  const auto is_half = [&](ValueId id) {
    return id != kAbsent && graph.values[id].producer >= 0 && in_halves[graph.values[id].producer];
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i)
    in_halves[i] =
        roles[i] == Role::kProduct || (roles[i] != Role::kNone && std::ranges::any_of(graph.nodes[i].inputs, is_half));
  return in_halves;
}

}  // namespace halfpixel::cpu
