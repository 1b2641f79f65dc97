#include "ops/fused.hpp"

#include <array>
#include <cstring>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"
#include "ops/binary.hpp"
#include "ops/lookup.hpp"
#include "ops/quantize.hpp"

namespace halfpixel {
namespace {

class HeadOperands {
 public:
  explicit HeadOperands(const Operands& in) {
    for (size_t i = 0; i < Fused::kScales; ++i) {
      if (!in.has(i)) continue;
      list_[i] = {&in.type(i), in.known(i) ? &in[i] : nullptr};
      count_ = i + 1;
    }
  }

  Operands get() const { return Operands(std::span(list_).first(count_)); }

 private:
  std::array<Operand, Fused::kScales> list_;
  size_t count_ = 0;
};

// Evaluates an elementwise operator. The result may lie over the first operand.
template <class T, class... Tensors>
void apply(const T& op, Tensor& out, const Tensors&... tensors) {
  const std::array types = {type_of(tensors)...};
  size_t i = 0;
  const std::array operands = {Operand{&types[i++], &tensors}...};
  op.evaluate(Operands(operands), out);
}

// Turns int32 sums into floats where they lie.
void scale_sums(const Operands& in, Tensor& y) {
  const float scale = in.has(Fused::kScale) ? in[Fused::kScale].values<float>()[0] : 1;
  constexpr float kOne = 1;
  const auto scales = in.has(Fused::kScales) ? in[Fused::kScales].values<float>() : std::span(&kOne, 1);
  for (size_t i = 0; i < y.size(); ++i) {
    int32_t sum = 0;
    std::memcpy(&sum, y.data() + i * sizeof sum, sizeof sum);
    const float real = static_cast<float>(sum) * (scales[i % scales.size()] * scale);
    std::memcpy(y.data() + i * sizeof real, &real, sizeof real);
  }
}

}  // namespace

Shape Fused::as_head_sees(const Shape& shape) const {
  return drops_height && shape.size() == 3 ? Shape{shape[0], 1, shape[1], shape[2]} : shape;
}

TensorType Fused::infer(const Operands& in) const {
  Shape shape = head.infer(HeadOperands(in).get())[0].shape;
  if (drops_height) shape = {shape[0], shape[2], shape[3]};
  if (in.has(kResidual) && in.shape(kResidual) != shape && shape.is_static() && in.shape(kResidual).is_static() &&
      broadcast(shape, in.shape(kResidual)) != shape) {
    throw invalid("cannot add {} to a result of shape {}", in.shape(kResidual), shape);
  }
  return {result, shape};
}

// Every stage works in place, but for Quantize, whose floats would not fit in the result.
void Fused::evaluate(const Operands& in, Tensor& out) const {
  using enum Binary::Kind;
  Tensor y = quantization ? Tensor::uninitialized(DType::kFloat32, out.shape()) : out;
  Tensor first = Tensor::view(head_result, as_head_sees(y.shape()), y.data());
  head.evaluate(HeadOperands(in).get(), {&first, 1});
  if (in.has(kTable)) return apply(Lookup{}, out, Tensor::view(head_result, y.shape(), y.data()), in[kTable]);
  if (casts_to_float()) scale_sums(in, y);
  if (in.has(kBias)) apply(Binary{kAdd}, y, y, in[kBias]);
  if (in.has(kResidual) && !residual_is_last) apply(Binary{kAdd}, y, y, in[kResidual]);
  if (activation) apply(*activation, y, y);
  if (gain != 1) apply(Binary{kMul}, y, y, scalar_tensor(DType::kFloat32, gain));
  if (in.has(kSlopes)) apply(Binary{kPRelu}, y, y, in[kSlopes]);
  if (in.has(kResidual) && residual_is_last) apply(Binary{kAdd}, y, y, in[kResidual]);
  if (!quantization) return;
  apply(Quantize{result, Quantize::Tie::kEven}, out, y, scalar_tensor(DType::kFloat32, quantization->scale),
        scalar_tensor(result, quantization->zero_point));
}

}  // namespace halfpixel
