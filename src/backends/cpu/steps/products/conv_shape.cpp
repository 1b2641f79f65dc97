#include "backends/cpu/steps/products/conv_shape.hpp"

#include "core/limits.hpp"

namespace halfpixel::cpu {

bool ConvShape::can_be_staged() const {
  constexpr int64_t kLeastBlock = 256;
  const WindowAxis block = is_line ? part_of(across, {0, std::min(across.output, kLeastBlock)}) : across;
  const double under_a_row = static_cast<double>(std::max(down.span(), down.stride) * channels) *
                             static_cast<double>(deep.kernel) * static_cast<double>(padded_length(block));
  return under_a_row * 16 <= kMaxElements;
}

// A stretch should stay in the nearest cache, and yet be long beside the input that it shares with the next.
WindowAxis ConvShape::widest() const {
  if (!is_line) return across;
  const int64_t pixels = std::max({8192 / channels, 4 * across.span(), int64_t{64}}) / across.stride;
  return part_of(across, {0, std::min(round_up(pixels + 1, 8), across.output)});
}

Strip ConvShape::stretch(Interval available) const {
  const int64_t first = available.begin % across.output;
  const int64_t count = std::min({available.size(), across.output - first, widest().output});
  return {.rows = {available.begin, available.begin + count},
          .top = available.begin / across.output * across.input,
          .column = first,
          .across = part_of(across, {first, first + count})};
}

ConvShape window_shape(const Window& window, const Shape& x, const Shape& kernel) {
  const WindowAxes axes = slide_all(window, x, kernel);
  return {x[0], axes[0], axes[1], axes[2], x.back(), x.back(), x.back(), x.size() == 3};
}

}  // namespace halfpixel::cpu
