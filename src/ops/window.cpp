#include "ops/window.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/integers.hpp"
#include "core/limits.hpp"

namespace halfpixel {
namespace {

void check_list(std::string_view what, const Shape& list, size_t axes, int64_t least) {
  if (!list.empty() && list.size() != axes) throw invalid("has {} spatial axes, but its {} are {}", axes, what, list);
  if (std::ranges::any_of(list, [&](int64_t value) { return value < least || value > kMaxExtent; })) {
    throw invalid("{} must be from {} to {}, got {}", what, least, kMaxExtent, list);
  }
}

}  // namespace

void check_window(const Window& window, const Shape& input, const Shape& kernel) {
  if (input.size() < 3) throw invalid("needs a batch, spatial axes and channels, got an input of shape {}", input);
  const size_t axes = input.size() - 2;
  if (axes > kMaxSpatialAxes) throw unsupported("has {} spatial axes, and the most is {}", axes, kMaxSpatialAxes);
  if (kernel.size() != axes) throw invalid("has {} spatial axes, but its kernel is {}", axes, kernel);
  if (kernel.is_static()) check_list("kernel sizes", kernel, axes, 1);
  check_list("strides", window.strides, axes, 1);
  check_list("dilations", window.dilations, axes, 1);
  check_list("pads", window.pads_begin, axes, 0);
  check_list("pads", window.pads_end, axes, 0);
}

WindowAxis window_axis(const Window& window, size_t axis, int64_t input, int64_t kernel) {
  const auto entry = [&](const Shape& list, int64_t if_empty) { return list.empty() ? if_empty : list[axis]; };
  const WindowAxis result{.input = input,
                          .output = kUnknown,
                          .kernel = kernel,
                          .stride = entry(window.strides, 1),
                          .dilation = entry(window.dilations, 1),
                          .pad_begin = entry(window.pads_begin, 0),
                          .pad_end = entry(window.pads_end, 0)};
  if (result.span() > kMaxExtent) throw over_limit("its dilated kernel spans more than {} cells", kMaxExtent);
  return result;
}

WindowAxis slide(const Window& window, size_t axis, int64_t input, int64_t kernel) {
  WindowAxis a = window_axis(window, axis, input, kernel);
  if (input == kUnknown || kernel == kUnknown) return a;
  if (window.padding != Window::Padding::kExplicit) {
    a.output = ceil_div(input, a.stride);
    const int64_t total = std::max<int64_t>((a.output - 1) * a.stride + a.span() - input, 0);
    a.pad_begin = window.padding == Window::Padding::kSameUpper ? total / 2 : total - total / 2;
    a.pad_end = total - a.pad_begin;
    return a;
  }
  const bool ceil = window.rounding == Window::Rounding::kCeil || window.rounding == Window::Rounding::kCeilKeepingLast;
  const int64_t room = input + a.pad_begin + a.pad_end - a.span() + (ceil ? a.stride - 1 : 0);
  if (room <= (window.rounding == Window::Rounding::kTowardZero ? -a.stride : -1)) {
    throw invalid("its window spans {} cells, but spatial axis {} has {} with its padding", a.span(), axis,
                  input + a.pad_begin + a.pad_end);
  }
  a.output = room / a.stride + 1;
  if (window.rounding == Window::Rounding::kCeil && a.source(a.output - 1, 0) >= input) --a.output;
  return a;
}

Shape slide_shape(const Window& window, const Shape& input, const Shape& kernel, int64_t channels) {
  Shape shape = input;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    shape[axis + 1] = slide(window, axis, input[axis + 1], kernel[axis]).output;
  }
  shape.back() = channels;
  return shape;
}

WindowAxes slide_all(const Window& window, const Shape& input, const Shape& kernel) {
  WindowAxes axes;
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    axes[kMaxSpatialAxes - kernel.size() + axis] = slide(window, axis, input[axis + 1], kernel[axis]);
  }
  return axes;
}

Interval taps_within(const WindowAxis& axis, int64_t x, Interval cells) {
  const int64_t first = axis.source(x, 0);
  const auto taps_before = [&](int64_t cell) {
    const int64_t distance = std::max<int64_t>(cell - first, 0);
    // Kernels ask for every row, and a division is slow.
    return std::min(axis.dilation > 1 ? ceil_div(distance, axis.dilation) : distance, axis.kernel);
  };
  return {taps_before(cells.begin), taps_before(cells.end)};
}

}  // namespace halfpixel
