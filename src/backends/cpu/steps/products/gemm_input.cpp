#include "backends/cpu/steps/products/gemm_input.hpp"

#include <algorithm>
#include <array>

namespace halfpixel::cpu {

void GemmInput::open_input(Lowering& lowering, ValueId x) {
  const auto is_unpadded = [](const WindowAxis& axis) {
    return axis.pad_begin == 0 && axis.source(axis.output - 1, 0) < axis.input;
  };
  const ValueId planar = planar_source(lowering.graph, shape, x);
  is_planar_ = planar != kAbsent;
  is_staged_ = !kernel.reads_in_place || shape.taps() > 1 || !is_unpadded(shape.down) || !is_unpadded(shape.across);
  if (kernel.source == DType::kUint8) {
    inputs = {lowering.read_unsigned(is_planar_ ? planar : x)};
  } else if (kernel.source == DType::kFloat16) {
    inputs = {lowering.read(x, kStrided, format)};
  } else if (format.is_half()) {
    inputs = {lowering.read(is_planar_ ? planar : x, {.is_strided = !is_planar_, .is_exact = true})};
  } else if (is_planar_) {
    inputs = {lowering.read(planar, {.is_strided = false, .is_exact = kernel.reads_in_place})};
  } else {
    // Plain staging reads past the end only where pixels have gaps between them.
    const bool is_exact = kernel.reads_in_place && (!is_staged_ || lowering.is_callers_whole(x));
    inputs = {lowering.read(x, {.is_strided = true, .is_exact = is_exact})};
  }
  inputs[0].is_by_rows = !is_planar_;
  source_bytes_ = static_cast<int64_t>(size_of(kernel.source));
}

void GemmInput::reserve_for_blocks(int64_t rows, int64_t columns) {
  if (lists_offsets()) offsets_at_ = reserve_scratch(packed->layout.steps() * kFloatBytes);
  if (zero_point_shift() != 0) terms_at_ = reserve_scratch((rows * columns + kMaxTilePixels) * kFloatBytes);
  if (is_staged_) staged_at_ = reserve_scratch(shape.padded_rows(rows) * staged_row_bytes() + kStagingSlack);
}

// Both parts of a weight meet the same input.
void GemmInput::list_all_offsets(const Task& task) const {
  for (int64_t step = 0; lists_offsets() && step < packed->layout.steps();
       step += lines() * std::ssize(packed->offsets))
    list_offsets(packed->offsets, lines(), line_step(), scratch_as<int32_t>(task, offsets_at_) + step);
}

Prefetch GemmInput::input_of_block(const Task& task, int64_t y, int64_t x) const {
  const View& input = task.inputs[0];
  const int64_t first = shape.across.source(x, 0);
  if (shape.down.input != 1 || is_planar_ || first < 0 || first >= shape.across.input) return {};
  return {input_at(input, y, first), std::min(staged_width_, input.width - first) * stride_of(input) * source_bytes_};
}

int64_t GemmInput::input_rows_together(const Task& task, int64_t y) const {
  if (is_pointwise) return task.inputs[0].rows_together(y);
  const int64_t in_image = shape.down.output - y % shape.down.output;
  return is_staged_ ? in_image
                    : std::min(in_image, (task.inputs[0].rows_together(input_row(y)) - 1) / shape.down.stride + 1);
}

// Stages the columns from `left` on of row y of an image, with padding wherever they are outside it.
void GemmInput::stage_row(const View& input, int64_t image, int64_t y, int64_t left, int32_t zero_point,
                          std::byte* to) const {
  const int64_t before = std::clamp<int64_t>(-left, 0, staged_width_);
  const int64_t count = std::clamp<int64_t>(shape.across.input - left - before, 0, staged_width_ - before);
  for (int64_t line = 0; line < packed->lines.per_row; ++line, to += staged_width_ * pixel_bytes()) {
    std::byte* inside = to + before * pixel_bytes();
    if (count > 0 && is_planar_) {
      std::array<const uint8_t*, kMaxPlanesInWord> planes;
      for (int64_t i = 0; i < kernel.planes; ++i) {
        const int64_t plane = image * shape.channels + std::min(line * kernel.planes + i, shape.channels - 1);
        const int64_t first = (plane * shape.down.input + y) * shape.across.input + left + before;
        planes[i] = input.byte_row(0) + first * source_bytes_;
      }
      kernel.interleave(planes.data(), count, inside);
    } else if (count > 0) {
      const std::byte* from = input_at(input, image * shape.down.input + y, left + before);
      kernel.stage(from, stride_of(input), count, shape.channels, inside);
    }
    pad(to, before * pixel_bytes(), zero_point);
    pad(inside + count * pixel_bytes(), (staged_width_ - before - count) * pixel_bytes(), zero_point);
  }
}

void GemmInput::stage(const View& input, const Block& block, int32_t zero_point, std::byte* to) const {
  const int64_t rows = block.rows.size();
  const int64_t top = shape.down.source(block.rows.begin % shape.down.output, 0);
  const int64_t image = block.rows.begin / shape.down.output;
  const int64_t left = shape.across.source(block.columns.begin, 0);
  for (int64_t y = top; y < top + shape.padded_rows(rows); ++y, to += staged_row_bytes()) {
    if (!shape.reads_row(rows, y - top)) continue;
    if (y < 0 || y >= shape.down.input) {
      pad(to, staged_row_bytes(), zero_point);
    } else {
      stage_row(input, image, y, left, zero_point, to);
    }
  }
}

GemmArgs GemmInput::locate_input(const Task& task, const Constants& known, const Block& block) const {
  const View& input = task.inputs[0];
  std::byte* staged = task.scratch + staged_at_;
  GemmArgs args{.input = staged,
                .pixel_step = shape.across.stride * packed->lines.pixel_elements,
                .offsets = lists_offsets() ? scratch_as<int32_t>(task, offsets_at_) : packed->offsets.data(),
                .is_consecutive = packed->layout.is_consecutive()};
  if (is_pointwise) {
    const std::byte* first = input_at(input, block.rows.begin, block.columns.begin);
    if (zero_point_shift() != 0)
      args.pixel_terms = pixel_terms(first, block.pixels().size(), scratch_as<int32_t>(task, terms_at_));
    if (kernel.scale_inputs != nullptr) {
      kernel.scale_inputs({reinterpret_cast<const float*>(first), input.stride}, block.pixels().size(),
                          packed->block_channels(), staged);
    } else if (is_staged_) {
      kernel.stage(first, stride_of(input), block.pixels().size(), shape.channels, staged);
    } else {
      args.input = first;
      args.pixel_step = stride_of(input);
    }
    return args;
  }
  args.width = block.columns.size();
  if (is_staged_) {
    stage(input, block, known.zero_point, staged);
    args.row_step = shape.down.stride * packed->lines.per_row * line_step().line;
  } else {
    args.input = input_at(input, input_row(block.rows.begin), block.columns.begin * shape.across.stride);
    args.pixel_step = shape.across.stride * stride_of(input);
    args.row_step = shape.down.stride * input.width * stride_of(input);
  }
  return args;
}

}  // namespace halfpixel::cpu
