#include "ops/unary.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

using enum Unary::Kind;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Passes NaN on, and gives `high` if the bounds cross.
double clamp(double x, double low, double high) { return std::min(std::max(x, low), high); }

int64_t apply_to_integer(const Unary& op, int64_t x, bool is_unsigned) {
  const auto negated = static_cast<int64_t>(0 - static_cast<uint64_t>(x));
  if (op.kind == kAbs) return x < 0 && !is_unsigned ? negated : x;
  if (op.kind == kNeg) return negated;
  // A value that the function leaves alone keeps all its bits, which a double would not.
  const double real = is_unsigned ? static_cast<double>(static_cast<uint64_t>(x)) : static_cast<double>(x);
  const double result = op.apply(real);
  if (result == real) return x;
  return static_cast<int64_t>(std::isnan(result) ? 0 : clamp(result, -0x1p62, 0x1p62));
}

}  // namespace

Unary relu() { return {kClamp, 0, std::numeric_limits<float>::infinity()}; }

std::string_view Unary::name() const {
  switch (kind) {
    case kAbs: return "Abs";
    case kNeg: return "Neg";
    case kSign: return "Sign";
    case kClamp: return alpha == 0 && beta == relu().beta ? "Relu" : "Clamp";
    case kFloor: return "Floor";
    case kCeil: return "Ceil";
    case kRound: return "Round";
    case kSqrt: return "Sqrt";
    case kRsqrt: return "Rsqrt";
    case kReciprocal: return "Reciprocal";
    case kExp: return "Exp";
    case kLog: return "Log";
    case kSin: return "Sin";
    case kCos: return "Cos";
    case kErf: return "Erf";
    case kTanh: return "Tanh";
    case kSigmoid: return "Sigmoid";
    case kSoftplus: return "Softplus";
    case kLeakyRelu: return "LeakyRelu";
    case kElu: return "Elu";
    case kHardSigmoid: return "HardSigmoid";
    case kHardSwish: return "HardSwish";
    case kSwish: return "Swish";
    case kGelu: return "Gelu";
    case kGeluTanh: return "GeluTanh";
    case kAsin: return "Asin";
    case kAcos: return "Acos";
    case kAtan: return "Atan";
    case kSinh: return "Sinh";
    case kCosh: return "Cosh";
    case kAsinh: return "Asinh";
    case kAcosh: return "Acosh";
    case kAtanh: return "Atanh";
    case kExpm1: return "Expm1";
    case kLog1p: return "Log1p";
    case kNot: return "Not";
  }
  __builtin_unreachable();
}

double Unary::apply(double x) const {
  switch (kind) {
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kClamp: return clamp(x, alpha, beta);
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kSqrt: return std::sqrt(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kReciprocal: return 1 / x;
    case kExp: return std::exp(x);
    case kLog: return std::log(x);
    case kSin: return std::sin(x);
    case kCos: return std::cos(x);
    case kErf: return std::erf(x);
    case kTanh: return std::tanh(x);
    case kSigmoid: return sigmoid(x);
    case kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kElu: return x < 0 ? alpha * std::expm1(x) : x;
    case kHardSigmoid: return clamp(alpha * x + beta, 0, 1);
    case kHardSwish: return x * clamp(alpha * x + beta, 0, 1);
    case kSwish: return x * sigmoid(alpha * x);
    case kGelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case kGeluTanh: return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
    case kAsin: return std::asin(x);
    case kAcos: return std::acos(x);
    case kAtan: return std::atan(x);
    case kSinh: return std::sinh(x);
    case kCosh: return std::cosh(x);
    case kAsinh: return std::asinh(x);
    // For some large negative floats, musl gives a number.
    case kAcosh: return x < 1 ? std::numeric_limits<decltype(x)>::quiet_NaN() : std::acosh(x);
    case kAtanh: return std::atanh(x);
    case kExpm1: return std::expm1(x);
    case kLog1p: return std::log1p(x);
    case kNot: return x == 0 ? 1 : 0;
  }
  __builtin_unreachable();
}

TensorType Unary::infer(const Operands& in) const {
  in.expect_count(1);
  if ((kind == kNot) != (in.dtype(0) == DType::kBool)) throw invalid("cannot take {}", in.dtype(0));
  if (std::isnan(alpha) || std::isnan(beta)) throw invalid("has an attribute that is not a number");
  return in.type(0);
}

void Unary::evaluate(const Operands& in, Tensor& out) const {
  Checkpoints checkpoints;
  for (int64_t i = 0; i < static_cast<int64_t>(out.size()); ++i) {
    checkpoints.after(1);
    if (is_float(out.dtype())) {
      write_real(out, i, apply(read_real(in[0], i)));
    } else {
      write_integer(out, i, apply_to_integer(*this, read_integer(in[0], i), out.dtype() == DType::kUint64));
    }
  }
}

TensorType Cast::infer(const Operands& in) const {
  in.expect_count(1);
  return {to, in.shape(0)};
}

void Cast::evaluate(const Operands& in, Tensor& out) {
  constexpr size_t kPiece = 1 << 18;
  for (size_t first = 0; first < out.size(); first += kPiece) {
    if (first > 0) checkpoint();
    convert_elements(in.dtype(0), in[0].data() + first * size_of(in.dtype(0)), out.dtype(),
                     out.data() + first * size_of(out.dtype()), std::min(kPiece, out.size() - first));
  }
}

TensorType Reinterpret::infer(const Operands& in) const {
  in.expect_count(1);
  if (to == DType::kBool) throw invalid("cannot give bool");
  const auto from_bytes = static_cast<int64_t>(size_of(in.dtype(0)));
  const auto to_bytes = static_cast<int64_t>(size_of(to));
  Shape shape = in.shape(0);
  if (from_bytes > to_bytes) shape.push_back(from_bytes / to_bytes);
  if (from_bytes >= to_bytes) return {to, shape};
  if (shape.empty() || !compatible(shape.back(), to_bytes / from_bytes)) {
    throw invalid("the last axis of {} {} does not make one {}", in.dtype(0), shape, to);
  }
  return {to, shape.slice(0, shape.size() - 1)};
}

void Reinterpret::evaluate(const Operands& in, Tensor& out) { std::copy_n(in[0].data(), out.byte_size(), out.data()); }

}  // namespace halfpixel
