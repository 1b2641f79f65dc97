#include "ops/binary.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel {
namespace {

using enum Binary::Kind;

// Calls visit(where it is in each operand, its position) for each element of a result.
template <size_t kOperands, class Visitor>
void for_each_element(const Shape& shape, const std::array<Shape, kOperands>& strides, const Visitor& visit) {
  const int64_t width = shape.empty() ? 1 : shape.back();
  Checkpoints checkpoints;
  for_each_index(shape.empty() ? shape : shape.slice(0, shape.size() - 1), [&](const Shape& index, int64_t row) {
    std::array<int64_t, kOperands> at;
    std::array<int64_t, kOperands> steps;
    for (size_t i = 0; i < kOperands; ++i) {
      at[i] = dot(index, strides[i]);
      steps[i] = shape.empty() ? 0 : strides[i].back();
    }
    for (int64_t x = 0; x < width; ++x) {
      visit(at, row * width + x);
      for (size_t i = 0; i < kOperands; ++i) at[i] += steps[i];
      checkpoints.after(1);
    }
  });
}

bool is_comparison(Binary::Kind kind) { return kind == kEqual || kind == kLess || kind == kLessEqual; }

// Arithmetic in double, rounded once to float32, equals arithmetic in float32.
double apply(Binary::Kind kind, double a, double b, DType dtype) {
  switch (kind) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFloorDiv: return std::floor(dtype == DType::kFloat32 ? static_cast<float>(a / b) : a / b);
    case kMod: return std::fmod(a, b);
    case kFloorMod: {
      const double rest = std::fmod(a, b);
      if (rest == 0) return std::copysign(0.0, b);
      return (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kPow: return std::pow(a, b);
    case kMin: return std::isnan(b) ? b : std::min(a, b);
    case kMax: return std::isnan(b) ? b : std::max(a, b);
    case kPRelu: return a < 0 ? a * b : a;
    case kEqual: return a == b ? 1 : 0;
    case kLess: return a < b ? 1 : 0;
    case kLessEqual: return a <= b ? 1 : 0;
    case kAtan2: return std::atan2(a, b);
    case kAnd:
    case kOr:
    case kXor:
    case kShiftLeft:
    case kShiftRight: break;
  }
  __builtin_unreachable();
}

int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (; exponent != 0; exponent /= 2, base = wrapping_product(base, base)) {
    if (exponent % 2 != 0) result = wrapping_product(result, base);
  }
  return result;
}

int64_t divide(Binary::Kind kind, int64_t a, int64_t b) {
  if (b == 0) throw invalid("divides an integer by zero");
  const int64_t quotient = b == -1 ? wrapping_product(a, b) : a / b;
  const int64_t rest = b == -1 ? 0 : a % b;
  const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
  if (kind == kDiv || kind == kFloorDiv) return kind == kFloorDiv && rounded_up ? quotient - 1 : quotient;
  return kind == kFloorMod && rounded_up ? rest + b : rest;
}

int64_t apply(Binary::Kind kind, int64_t a, int64_t b) {
  switch (kind) {
    case kAdd: return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
    case kSub: return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
    case kMul: return wrapping_product(a, b);
    case kDiv:
    case kFloorDiv:
    case kMod:
    case kFloorMod: return divide(kind, a, b);
    case kPow: return power(a, b);
    case kMin: return std::min(a, b);
    case kMax: return std::max(a, b);
    case kPRelu: return a < 0 ? wrapping_product(a, b) : a;
    case kEqual: return a == b ? 1 : 0;
    case kLess: return a < b ? 1 : 0;
    case kLessEqual: return a <= b ? 1 : 0;
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: return b < 0 || b > 63 ? 0 : static_cast<int64_t>(static_cast<uint64_t>(a) << b);
    case kShiftRight: return a >> (b < 0 || b > 63 ? 63 : b);
    case kAtan2: break;
  }
  __builtin_unreachable();
}

// Every narrower integer fits in an int64.
uint64_t apply(Binary::Kind kind, uint64_t a, uint64_t b) {
  if (b != 0 && (kind == kDiv || kind == kFloorDiv)) return a / b;
  if (b != 0 && (kind == kMod || kind == kFloorMod)) return a % b;
  if (kind == kMin) return std::min(a, b);
  if (kind == kMax) return std::max(a, b);
  if (kind == kPRelu) return a;
  if (kind == kLess) return a < b ? 1 : 0;
  if (kind == kLessEqual) return a <= b ? 1 : 0;
  if (kind == kShiftLeft) return b > 63 ? 0 : a << b;
  if (kind == kShiftRight) return b > 63 ? 0 : a >> b;
  return static_cast<uint64_t>(apply(kind, static_cast<int64_t>(a), static_cast<int64_t>(b)));
}

bool takes(Binary::Kind kind, DType dtype) {
  if (kind == kAnd || kind == kOr || kind == kXor) return !is_float(dtype);
  if (kind == kShiftLeft || kind == kShiftRight) return is_integer(dtype);
  if (kind == kAtan2) return is_float(dtype);
  return kind == kEqual || dtype != DType::kBool;
}

}  // namespace

std::string_view Binary::name() const {
  switch (kind) {
    case kAdd: return "Add";
    case kSub: return "Sub";
    case kMul: return "Mul";
    case kDiv: return "Div";
    case kFloorDiv: return "FloorDiv";
    case kMod: return "Mod";
    case kFloorMod: return "FloorMod";
    case kPow: return "Pow";
    case kMin: return "Min";
    case kMax: return "Max";
    case kPRelu: return "PRelu";
    case kEqual: return "Equal";
    case kLess: return "Less";
    case kLessEqual: return "LessEqual";
    case kAnd: return "And";
    case kOr: return "Or";
    case kXor: return "Xor";
    case kShiftLeft: return "ShiftLeft";
    case kShiftRight: return "ShiftRight";
    case kAtan2: return "Atan2";
  }
  __builtin_unreachable();
}

TensorType Binary::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_same_dtype(0, 1);
  const DType dtype = in.dtype(0);
  if (!takes(kind, dtype)) throw invalid("cannot take {}", dtype);
  return {is_comparison(kind) ? DType::kBool : dtype, broadcast(in.shape(0), in.shape(1))};
}

void Binary::evaluate(const Operands& in, Tensor& out) const {
  const size_t rank = out.shape().size();
  const std::array strides = {broadcast_strides(in.shape(0), rank), broadcast_strides(in.shape(1), rank)};
  // Masks and position embeddings are computed here for each new size, so the commonest type has a loop of its own.
  if (out.dtype() == DType::kFloat32) {
    const std::span<const float> a = in[0].values<float>();
    const std::span<const float> b = in[1].values<float>();
    const std::span<float> results = out.values<float>();
    return for_each_element(out.shape(), strides, [&](const auto& at, int64_t position) {
      results[position] = static_cast<float>(apply(kind, a[at[0]], b[at[1]], DType::kFloat32));
    });
  }
  for_each_element(out.shape(), strides, [&](const auto& at, int64_t position) {
    const auto [a, b] = at;
    if (is_float(in.dtype(0))) {
      write_real(out, position, apply(kind, read_real(in[0], a), read_real(in[1], b), in.dtype(0)));
    } else if (in.dtype(0) == DType::kUint64) {
      const uint64_t result = apply(kind, in[0].values<uint64_t>()[a], in[1].values<uint64_t>()[b]);
      write_integer(out, position, static_cast<int64_t>(result));
    } else {
      write_integer(out, position, apply(kind, read_integer(in[0], a), read_integer(in[1], b)));
    }
  });
}

TensorType Select::infer(const Operands& in) {
  in.expect_count(3);
  in.expect_dtype(0, DType::kBool);
  in.expect_same_dtype(1, 2);
  return {in.dtype(1), broadcast(in.shape(0), broadcast(in.shape(1), in.shape(2)))};
}

void Select::evaluate(const Operands& in, Tensor& out) {
  const size_t rank = out.shape().size();
  const std::array strides = {broadcast_strides(in.shape(0), rank), broadcast_strides(in.shape(1), rank),
                              broadcast_strides(in.shape(2), rank)};
  const std::byte* conditions = in[0].data();
  if (out.dtype() == DType::kFloat32) {
    const std::array choices = {in[1].values<float>().data(), in[2].values<float>().data()};
    float* results = out.values<float>().data();
    return for_each_element(out.shape(), strides, [&](const auto& at, int64_t position) {
      results[position] = conditions[at[0]] != std::byte{0} ? choices[0][at[1]] : choices[1][at[2]];
    });
  }
  for_each_element(out.shape(), strides, [&](const auto& at, int64_t position) {
    const size_t chosen = conditions[at[0]] != std::byte{0} ? 1 : 2;
    copy_elements(in[chosen], at[chosen], out, position);
  });
}

}  // namespace halfpixel
