// The geometry of a window over one to three spatial axes, as steps see it.
//
// A buffer is rows of pixels. An image's rows are its own, and a video's are those of all its frames, so a window that
// has depth only takes in more rows. A line, such as a sound, has a row for each of its pixels, which is what gives it
// bands and threads. Kernels still slide along it as they do along a row of an image, a stretch at a time.
#pragma once

#include <algorithm>

#include "backends/cpu/step.hpp"
#include "ops/window.hpp"

namespace halfpixel::cpu {

// The input, with its padding, under all of an axis's outputs.
constexpr int64_t padded_length(const WindowAxis& axis) { return (axis.output - 1) * axis.stride + axis.span(); }
// The cells of that which the input fills, and the first input among them.
constexpr Interval filled_cells(const WindowAxis& axis) {
  return {std::clamp<int64_t>(axis.pad_begin, 0, padded_length(axis)),
          std::clamp<int64_t>(axis.pad_begin + axis.input, 0, padded_length(axis))};
}
constexpr int64_t first_input(const WindowAxis& axis) { return std::clamp<int64_t>(-axis.pad_begin, 0, axis.input); }
// For these outputs alone. Its padding is negative if they begin inside the input.
constexpr WindowAxis part_of(WindowAxis axis, Interval outputs) {
  axis.pad_begin -= outputs.begin * axis.stride;
  axis.output = outputs.size();
  return axis;
}
// Output i reads input i alone.
constexpr bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
}

// What a kernel computes in one call: a row of the output, or a stretch of a line.
struct Strip {
  Interval rows;    // Of the output's buffer.
  int64_t top = 0;  // The row of the input's buffer at which its item of the batch starts.
  // Where it starts in that item's output.
  int64_t frame = 0;
  int64_t row = 0;
  int64_t column = 0;
  WindowAxis across;
};

// A MatMul by a constant is one too: a single tap, on an image whose rows are the matrix's.
struct ConvShape {
  int64_t images = 1;
  WindowAxis deep = {};
  WindowAxis down = {};
  WindowAxis across = {};
  int64_t channels = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  bool is_line = false;  // Its one axis is `across`.

  int64_t window_rows() const { return deep.kernel * down.kernel; }
  int64_t taps() const { return window_rows() * across.kernel; }
  int64_t depth() const { return taps() * channels / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  int64_t frames() const { return images * deep.output; }
  int64_t output_pixels() const { return frames() * down.output * across.output; }
  // Of the output's buffer.
  int64_t width() const { return is_line ? 1 : across.output; }
  int64_t rows() const { return frames() * (is_line ? across.output : down.output); }

  bool is_depthwise() const { return groups > 1 && groups == channels && groups == outputs; }
  // Otherwise its frames are so many images.
  bool mixes_frames() const { return !cpu::is_pointwise(deep); }
  // In each frame, with neither stride nor dilation.
  bool is_plain_3x3() const {
    return down.kernel == 3 && across.kernel == 3 && down.stride * down.dilation == 1 &&
           across.stride * across.dilation == 1;
  }
  bool is_pointwise() const { return !mixes_frames() && cpu::is_pointwise(down) && cpu::is_pointwise(across); }

  // The input, with its padding, under this many rows of a frame's output.
  int64_t padded_rows(int64_t count) const { return (count - 1) * down.stride + down.span(); }
  // Whether a tap of one of this many rows of output falls on that row of the padded input.
  bool reads_row(int64_t count, int64_t padded_row) const {
    if (down.dilation == 1 && down.stride <= down.kernel) return true;
    for (int64_t k = 0, rest = padded_row; k < down.kernel && rest >= 0; ++k, rest -= down.dilation) {
      if (rest % down.stride == 0 && rest / down.stride < count) return true;
    }
    return false;
  }
  // Offsets into the padded input under a block of output are 32-bit.
  bool can_be_staged() const;

  // The strip that starts these rows. A stretch of a line takes as many of them as it can.
  Strip strip(Interval available) const {
    if (is_line) return stretch(available);
    Strip result{.rows = {available.begin, available.begin + 1}, .row = available.begin, .across = across};
    if (result.row < down.output) return result;
    const int64_t frame = result.row / down.output;
    result.row -= frame * down.output;
    result.frame = frame % deep.output;
    result.top = frame / deep.output * deep.input * down.input;
    return result;
  }
  // That of the widest strip.
  WindowAxis widest() const;
  // The taps that fall on frames of the input, and on rows; and the most that can do both.
  Interval frame_taps(const Strip& at) const {
    return mixes_frames() ? taps_within(deep, at.frame, {0, deep.input}) : Interval{0, 1};
  }
  Interval row_taps(const Strip& at) const { return taps_within(down, at.row, {0, down.input}); }
  int64_t most_rows_inside() const { return std::min(deep.kernel, deep.input) * std::min(down.kernel, down.input); }
  // The row of the input's buffer that is row y of the frame under a tap, or -1 for padding.
  int64_t input_row(const Strip& at, int64_t frame_tap, int64_t y) const {
    const int64_t z = deep.source(at.frame, frame_tap);
    return z < 0 || z >= deep.input || y < 0 || y >= down.input ? -1 : at.top + z * down.input + y;
  }

  // Whether a step that works in strips can read its input from a ring, and which rows it then needs.
  bool strips_read_by_rows() const { return !is_line && !mixes_frames(); }
  Interval rows_needed(Interval some) const { return rows_under(is_line ? across : down, some); }

 private:
  Strip stretch(Interval available) const;
};

// With a channel of output, and a group, for each channel of x.
ConvShape window_shape(const Window& window, const Shape& x, const Shape& kernel);

// Lists the rows of the input that lie under these taps of each frame. `blank` stands for any that is padding.
template <class T>
int64_t list_rows(const View& input, const ConvShape& shape, const Strip& at, Interval taps, const T** to,
                  const T* blank = nullptr) {
  const Interval frames = shape.frame_taps(at);
  for (int64_t z = frames.begin; z < frames.end; ++z) {
    for (int64_t k = taps.begin; k < taps.end; ++k) {
      const int64_t row = shape.input_row(at, z, shape.down.source(at.row, k));
      *to++ = row < 0 ? blank : input.row_of<T>(row);
    }
  }
  return frames.size() * taps.size();
}

}  // namespace halfpixel::cpu
