#include "ops/overlap_add.hpp"

#include <algorithm>
#include <array>

#include "ops/axes.hpp"
#include "ops/rearrange.hpp"

namespace halfpixel {
namespace {

// The operands as the convolution would have them.
class ConvOperands {
 public:
  explicit ConvOperands(const Operands& in) : x_{in.dtype(0), permute(in.shape(0), to_channels_last(in.rank(0)))} {
    operands_[0].type = &x_;
    operands_[1].type = &in.type(1);
    if (in.has(3)) operands_[3] = {&in.type(3), in.known(3) ? &in[3] : nullptr};
  }
  Operands get() const { return Operands(operands_); }

 private:
  TensorType x_;
  std::array<Operand, 4> operands_;
};

// The inputs whose tap k lands inside the output.
Interval landing(const WindowAxis& axis, int64_t k) {
  const auto inputs_before = [&](int64_t cell) {
    return std::min(ceil_div(std::max<int64_t>(cell - axis.source(0, k), 0), axis.stride), axis.input);
  };
  return {inputs_before(0), inputs_before(axis.output)};
}

// Blocks of a fixed length become vector code.
[[gnu::always_inline]] inline void add_row(const float* __restrict from, int64_t count, float* __restrict to,
                                           int64_t stride) {
  constexpr int64_t kBlock = 8;
  int64_t i = 0;
  for (; stride == 1 && i + kBlock <= count; i += kBlock) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kBlock; ++j) to[i + j] += from[i + j];
  }
  for (; i < count; ++i) to[i * stride] += from[i];
}

void add_tap(const WindowAxes& axes, const Shape& tap, const float* from, float* image) {
  const auto& [d, h, w] = axes;
  const Interval deep = landing(d, tap[0]);
  const Interval down = landing(h, tap[1]);
  const Interval across = landing(w, tap[2]);
  for (int64_t z = deep.begin; z < deep.end && across.size() > 0; ++z) {
    for (int64_t y = down.begin; y < down.end; ++y) {
      const int64_t row = d.source(z, tap[0]) * h.output + h.source(y, tap[1]);
      add_row(from + (z * h.input + y) * w.input + across.begin, across.size(),
              image + row * w.output + w.source(across.begin, tap[2]), w.stride);
    }
  }
}

}  // namespace

TensorType OverlapAdd::infer(const Operands& in) const { return conv.infer(ConvOperands(in).get()); }

void OverlapAdd::evaluate_images(const Operands& in, Tensor& out, Interval images) const {
  const ConvOperands operands(in);
  const size_t count = in.rank(0) - 2;
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i) axes[kMaxSpatialAxes - count + i] = conv.axis(operands.get(), i);
  const Shape kernel = {axes[0].kernel, axes[1].kernel, axes[2].kernel};
  const int64_t inputs = product(in.shape(0), 2, in.rank(0));
  const int64_t outputs = spatial(out.shape()).element_count();
  for (int64_t i = images.begin; i < images.end; ++i) {
    const float* columns = in[0].values<float>().data() + i * in.shape(0)[1] * inputs;
    float* image = out.values<float>().data() + i * outputs;
    std::fill_n(image, outputs, 0.0F);
    for_each_index(
        kernel, [&](const Shape& tap, int64_t number) { add_tap(axes, tap, columns + number * inputs, image); },
        inputs);
  }
}

}  // namespace halfpixel
