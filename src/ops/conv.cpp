#include "ops/conv.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

void check_operands(const Operands& in, const Window& window, int64_t groups) {
  in.require_float32(0);
  in.expect_same_dtype(0, 1);
  in.expect_same_dtype(0, 2);
  const Shape& x = in.shape(0);
  const Shape& weights = in.shape(1);
  if (weights.size() != x.size() || x.size() < 3) {
    throw invalid("needs an input and weights of one rank, at least 3, got {} and {}", x, weights);
  }
  check_window(window, x, spatial(weights));
  if (groups < 1 || groups > kMaxExtent || (weights[0] != kUnknown && weights[0] % groups != 0)) {
    throw invalid("cannot divide {} output channels into {} groups", weights[0], groups);
  }
  if (weights.back() != kUnknown && !compatible(x.back(), weights.back() * groups)) {
    throw invalid("its input has {} channels, but its weights take {}", x.back(), weights.back() * groups);
  }
  if (in.has(2) && (in.rank(2) != 1 || !compatible(in.shape(2)[0], weights[0]))) {
    throw invalid("has {} output channels, but a bias of shape {}", weights[0], in.shape(2));
  }
}

// The operands of either convolution, with the spatial axes flattened.
struct Filter {
  Filter(const Operands& in, int64_t groups)
      : x(in[0].values<float>().data()),
        weights(in[1].values<float>().data()),
        bias(in.has(2) ? in[2].values<float>().data() : nullptr),
        channels(in.shape(0).back()),
        outputs(in.shape(1)[0]),
        outputs_per_group(outputs / groups),
        depth(in.shape(1).back()),
        taps(spatial(in.shape(1)).element_count()),
        cells(spatial(in.shape(0)).element_count()) {}

  // What one tap on one input cell adds to output channel o.
  double term(int64_t image, int64_t cell, int64_t tap, int64_t o) const {
    const float* values = x + (image * cells + cell) * channels + o / outputs_per_group * depth;
    const float* factors = weights + (o * taps + tap) * depth;
    double sum = 0;
    for (int64_t c = 0; c < depth; ++c) sum += static_cast<double>(values[c]) * factors[c];
    return sum;
  }
  float start(int64_t o) const { return bias != nullptr ? bias[o] : 0; }

  const float* x;
  const float* weights;
  const float* bias;
  int64_t channels;
  int64_t outputs;
  int64_t outputs_per_group;
  int64_t depth;
  int64_t taps;
  int64_t cells;
};

int64_t filter_multiply_adds(const Shape& positions, const Shape& weights) {
  if (!positions.is_static() || !weights.is_static()) return 0;
  return product(positions, 0, positions.size() - 1) * weights.element_count();
}

}  // namespace

TensorType Conv::infer(const Operands& in) const {
  in.expect_count(2, 1);
  check_operands(in, window, groups);
  return {in.dtype(0), slide_shape(window, in.shape(0), spatial(in.shape(1)), in.shape(1)[0])};
}

void Conv::evaluate(const Operands& in, Tensor& out) const {
  const Filter filter(in, groups);
  const WindowAxes axes = slide_all(window, in.shape(0), spatial(in.shape(1)));
  const std::span<float> result = out.values<float>();
  const Shape extents = {in.shape(0)[0], axes[0].output, axes[1].output, axes[2].output, filter.outputs};
  for_each_index(extents, [&](const Shape& at, int64_t position) {
    double sum = filter.start(at[4]);
    for_each_tap(axes, at[1], at[2], at[3],
                 [&](int64_t tap, int64_t cell) { sum += filter.term(at[0], cell, tap, at[4]); });
    result[position] = static_cast<float>(sum);
  });
}

int64_t Conv::multiply_adds(const Operands& in, const Shape& out) { return filter_multiply_adds(out, in.shape(1)); }

WindowAxis ConvTranspose::axis(const Operands& in, size_t index) const {
  WindowAxis a = window_axis(window, index, in.shape(0)[index + 1], in.shape(1)[index + 1]);
  if (in.has(3) && in.known(3)) {
    a.output = in.ints(3)[index];
    if (a.output < 1) throw invalid("output sizes {} must be positive", in.ints(3));
  }
  if (a.input == kUnknown || a.kernel == kUnknown || !in.known(3)) return a;
  if (sizes_invert_conv && in.has(3) &&
      slide(window, index, std::min(a.output, kMaxExtent), a.kernel).output != a.input) {
    throw invalid("input {} cannot give output sizes {}", in.shape(0), in.ints(3));
  }
  const int64_t full = (a.input - 1) * a.stride + a.span() + (output_padding.empty() ? 0 : output_padding[index]);
  const bool is_explicit = window.padding == Window::Padding::kExplicit;
  if (!in.has(3)) a.output = is_explicit ? full - a.pad_begin - a.pad_end : a.input * a.stride;
  if (a.output < 1) throw invalid("its padding leaves nothing of spatial axis {}", index);
  if (!is_explicit) {
    const int64_t excess = std::max<int64_t>(full - a.output, 0);
    a.pad_begin = window.padding == Window::Padding::kSameUpper ? excess / 2 : excess - excess / 2;
  }
  return a;
}

TensorType ConvTranspose::infer(const Operands& in) const {
  in.expect_count(2, 2);
  check_operands(in, window, groups);
  const size_t axes = in.rank(0) - 2;
  if ((!output_padding.empty() && output_padding.size() != axes) ||
      std::ranges::any_of(output_padding, [](int64_t cells) { return cells < 0 || cells > kMaxExtent; })) {
    throw invalid("output padding {} does not suit {} spatial axes", output_padding, axes);
  }
  if (in.has(3) && in.list_length(3) != axes) {
    throw invalid("has {} spatial axes, but {} output sizes", axes, in.list_length(3));
  }
  Shape shape = in.shape(0);
  for (size_t index = 0; index < axes; ++index) shape[index + 1] = axis(in, index).output;
  shape.back() = in.shape(1)[0];
  return {in.dtype(0), shape};
}

void ConvTranspose::evaluate(const Operands& in, Tensor& out) const {
  const Filter filter(in, groups);
  // With input and output exchanged, an input cell's taps are the output cells that it adds to.
  WindowAxes axes;
  const size_t count = in.rank(0) - 2;
  for (size_t index = 0; index < count; ++index) {
    WindowAxis& exchanged = axes[kMaxSpatialAxes - count + index] = axis(in, index);
    std::swap(exchanged.input, exchanged.output);
  }
  const std::span<float> result = out.values<float>();
  for (size_t i = 0; i < result.size(); ++i) result[i] = filter.start(static_cast<int64_t>(i) % filter.outputs);
  const int64_t targets = spatial(out.shape()).element_count();
  const Shape extents = {in.shape(0)[0], axes[0].output, axes[1].output, axes[2].output};
  for_each_index(extents, [&](const Shape& at, int64_t position) {
    for_each_tap(axes, at[1], at[2], at[3], [&](int64_t tap, int64_t target) {
      for (int64_t o = 0; o < filter.outputs; ++o) {
        result[(at[0] * targets + target) * filter.outputs + o] +=
            static_cast<float>(filter.term(at[0], position % filter.cells, tap, o));
      }
    });
  });
}

int64_t ConvTranspose::multiply_adds(const Operands& in, const Shape& /*out*/) {
  return filter_multiply_adds(in.shape(0), in.shape(1));
}

}  // namespace halfpixel
