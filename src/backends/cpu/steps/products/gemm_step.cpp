// The GEMM driver: a dense convolution or a matrix product by constant weights, on any row of the table of kernels.
//
// The output is cut into blocks of pixels whose input stays in the cache while every panel of weights passes over it.
// There is no im2col: the kernel is given the offset of each word from its pixel. A single tap needs no padding, so it
// reads the input in place, if the kernel takes its elements as they are. Otherwise a block's input is staged: copied,
// converted, and padded. The copy is cheap beside the products.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/steps/products/packed_gemm.hpp"
#include "backends/cpu/steps/products/product_step.hpp"
#include "core/limits.hpp"

namespace halfpixel::cpu {
namespace {

// Whole rows, or some columns of one row.
struct Block {
  Interval rows;
  Interval columns;

  Interval pixels() const { return {columns.begin, columns.begin + rows.size() * columns.size()}; }
};

// Either height of tile divides it.
constexpr int64_t kTileMultiple = 24;
constexpr double kPanelCallCycles = 200;

class GemmStep final : public ProductStep {
 public:
  GemmStep(Lowering& lowering, const Node& node, const ConvShape& given, std::shared_ptr<const PackedGemm> packed,
           std::shared_ptr<const Requantizer> requantizer)
      : ProductStep(given, packed->layout.kernel(), std::move(requantizer)), packed_(std::move(packed)) {
    open_input(lowering, node.inputs[0]);
    weight_bytes = shape.groups * layout_.bytes();
    first_weights = layout_.panel_of(weights_, layout_.slice_at(0), 0);
    weights_stay_ = weight_bytes <= lowering.machine.cache_bytes / 2 && kernel.narrow == nullptr;
    is_output_large_ = shape.output_pixels() * shape.outputs * kFloatBytes > 2 * lowering.machine.cache_bytes;
    cycles = layout_.cycles(shape.output_pixels()) * static_cast<double>(shape.groups);
    call_cycles += kPanelCallCycles * static_cast<double>(all_panels());
    choose_blocks(lowering.machine.cache_bytes);

    if (lists_offsets()) offsets_at_ = reserve_scratch(layout_.steps() * kFloatBytes);
    if (zero_point_shift() != 0)
      terms_at_ = reserve_scratch((block_rows_ * block_columns_ + kMaxTilePixels) * kFloatBytes);
    if (is_staged_) staged_at_ = reserve_scratch(shape.padded_rows(block_rows_) * staged_row_bytes() + kStagingSlack);
    if (kernel.narrow != nullptr) panel_at_ = reserve_scratch(2 * layout_.offset(1));
    open_product_output(lowering, node);
    choose_units();
  }

  void run(const Task& task) const override {
    const Constants known = constants(task);
    // Both parts of a weight meet the same input.
    for (int64_t step = 0; lists_offsets() && step < layout_.steps(); step += lines() * std::ssize(packed_->offsets))
      list_offsets(packed_->offsets, lines(), line_step(), scratch_as<int32_t>(task, offsets_at_) + step);
    const Interval panels = unit_ == Unit::kPanel ? task.units : Interval{0, all_panels()};
    if (unit_ == Unit::kColumns) return run_columns(task, known);
    const Interval rows = unit_ == Unit::kRow ? task.units : Interval{0, all_rows()};
    // Each block fetches the weights that do not stay, so none should be small.
    const bool is_even = !weights_stay_ && is_pointwise_;
    const int64_t most = is_even ? ceil_div(rows.size(), ceil_div(rows.size(), block_rows_)) : block_rows_;
    for (int64_t y = rows.begin, count = 0; y < rows.end; y += count) {
      count = std::min({rows.end - y, most, rows_together(task, y), input_rows_together(task, y)});
      multiply(task, known, {{y, y + count}, {0, shape.across.output}}, panels,
               prefetch_after(y == rows.begin, y + count == rows.end));
    }
  }

 private:
  // What threads divide.
  enum class Unit { kRow, kColumns, kPanel };

  // Where the weights stay in the cache, the kernel prefetches the next block's input instead.
  void run_columns(const Task& task, const Constants& known) const {
    const View& input = task.inputs[0];
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t y = unit / blocks_across();
      const int64_t x = unit % blocks_across() * block_columns_;
      Prefetch after = prefetch_after(unit == task.units.begin, unit + 1 == task.units.end);
      const int64_t next = shape.across.source(x + block_columns_, 0);
      if (after.bytes == 0 && shape.down.input == 1 && !is_planar_ && next >= 0 && next < shape.across.input)
        after = {input_at(input, y, next),
                 std::min(staged_width_, input.width - next) * stride_of(input) * source_bytes_};
      multiply(task, known, {{y, y + 1}, {x, std::min(x + block_columns_, shape.across.output)}}, {0, all_panels()},
               after);
    }
  }

  void open_input(Lowering& lowering, ValueId x) {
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

  // While the weights stay in the nearest cache a small block does too; otherwise a large one spreads the cost of
  // fetching them.
  int64_t block_pixels(int64_t cache_bytes) const {
    if (is_pointwise_ && (kernel.can_resume || kernel.scale_inputs != nullptr) && !weights_stay_)
      return ceil_div(cache_bytes / 3, layout_.slice_at(0).size() * kernel.group * kernel.input_bytes);
    constexpr int64_t kNearBytes = 24 << 10;
    const int64_t read = shape.channels * shape.down.stride * std::min(shape.across.stride, shape.padded_width());
    const int64_t budget = weight_bytes <= kNearBytes ? kNearBytes : cache_bytes / (weights_stay_ ? 8 : 2);
    return std::max<int64_t>(budget / (kernel.input_bytes * (read + shape.outputs)), is_pointwise_ ? 48 : 192);
  }

  void choose_blocks(int64_t cache_bytes) {
    const int64_t pixels = block_pixels(cache_bytes);
    const int64_t width = shape.across.output;
    // A sound is one very long row.
    const bool cuts_rows = shape.down.output == 1 && width >= 2 * pixels;
    block_columns_ = cuts_rows ? std::min(round_up(pixels, kTileMultiple), width) : width;
    staged_width_ = (block_columns_ - 1) * shape.across.stride + shape.across.span();
    if (cuts_rows) return;
    constexpr int64_t kMaxStagedBytes = 64 << 20;
    const int64_t least =
        std::min(ceil_div(pixels, width), ceil_div(kMaxStagedBytes, shape.down.stride * staged_row_bytes()));
    const int64_t even = round_up(least, kTileMultiple / std::gcd(width, kTileMultiple));
    block_rows_ = std::min(even <= 2 * least ? even : least, is_pointwise_ ? all_rows() : shape.down.output);
  }

  // With more weights than pixels, threads divide the panels rather than each read them all. A table needs whole
  // pixels.
  void choose_units() {
    const bool has_few_pixels =
        shape.outputs > 16 * shape.output_pixels() || (all_rows() < 4 && all_panels() > all_rows());
    if (blocks_across() > 1) {
      unit_ = Unit::kColumns;
      units = all_rows() * blocks_across();
    } else if (all_panels() > 1 && has_few_pixels && !has_table()) {
      unit_ = Unit::kPanel;
      units = all_panels();
    }
    units_are_rows = unit_ == Unit::kRow;
  }

  int64_t all_rows() const { return shape.images * shape.down.output; }
  int64_t all_panels() const { return shape.groups * layout_.count(); }
  int64_t blocks_across() const { return ceil_div(shape.across.output, block_columns_); }
  int64_t pixel_bytes() const { return packed_->lines.pixel_elements * kernel.input_bytes; }
  int64_t lines() const { return shape.down.kernel * packed_->lines.per_row; }
  bool lists_offsets() const { return layout_.steps() > std::ssize(packed_->offsets); }
  int64_t staged_row_bytes() const { return packed_->lines.per_row * staged_width_ * pixel_bytes(); }
  LineSteps line_step() const {
    const int64_t line = staged_width_ * packed_->lines.pixel_elements;
    return {packed_->lines.per_row, line, shape.down.dilation * packed_->lines.per_row * line};
  }

  // Panels prefetch each other when they are first used, and every time if they cannot all stay in the cache.
  Prefetch prefetch_after(bool is_first, bool is_last) const {
    if (is_last && next_weights.data != nullptr) return next_weights;
    if (!weights_stay_) return first_weights;
    return is_first || is_last ? Prefetch{first_weights.data, 0} : Prefetch{};
  }

  int64_t input_row(int64_t y) const {
    return y / shape.down.output * shape.down.input + shape.down.source(y % shape.down.output, 0);
  }
  const std::byte* input_at(const View& input, int64_t y, int64_t x) const {
    return input.data + (input.position(y) * input.width + x) * stride_of(input) * source_bytes_;
  }
  // In the source's elements.
  int64_t stride_of(const View& input) const { return inputs[0].is_half ? 2 * input.stride : input.stride; }

  int64_t input_rows_together(const Task& task, int64_t y) const {
    if (is_pointwise_) return task.inputs[0].rows_together(y);
    const int64_t in_image = shape.down.output - y % shape.down.output;
    return is_staged_ ? in_image
                      : std::min(in_image, (task.inputs[0].rows_together(input_row(y)) - 1) / shape.down.stride + 1);
  }

  // Stages the columns from `left` on of row y of an image, with padding wherever they are outside it.
  void stage_row(const View& input, int64_t image, int64_t y, int64_t left, int32_t zero_point, std::byte* to) const {
    const int64_t before = std::clamp<int64_t>(-left, 0, staged_width_);
    const int64_t count = std::clamp<int64_t>(shape.across.input - left - before, 0, staged_width_ - before);
    for (int64_t line = 0; line < packed_->lines.per_row; ++line, to += staged_width_ * pixel_bytes()) {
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

  void stage(const View& input, const Block& block, int32_t zero_point, std::byte* to) const {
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

  // All but the weights.
  GemmArgs locate_input(const Task& task, const Constants& known, const Block& block) const {
    const View& input = task.inputs[0];
    std::byte* staged = task.scratch + staged_at_;
    GemmArgs args{.input = staged,
                  .pixel_step = shape.across.stride * packed_->lines.pixel_elements,
                  .offsets = lists_offsets() ? scratch_as<int32_t>(task, offsets_at_) : packed_->offsets.data(),
                  .is_consecutive = layout_.is_consecutive()};
    if (is_pointwise_) {
      const std::byte* first = input_at(input, block.rows.begin, block.columns.begin);
      if (zero_point_shift() != 0)
        args.pixel_terms = pixel_terms(first, block.pixels().size(), scratch_as<int32_t>(task, terms_at_));
      if (kernel.scale_inputs != nullptr) {
        kernel.scale_inputs({reinterpret_cast<const float*>(first), input.stride}, block.pixels().size(),
                            packed_->block_channels(), staged);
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
      args.row_step = shape.down.stride * packed_->lines.per_row * line_step().line;
    } else {
      args.input = input_at(input, input_row(block.rows.begin), block.columns.begin * shape.across.stride);
      args.pixel_step = shape.across.stride * stride_of(input);
      args.row_step = shape.down.stride * input.width * stride_of(input);
    }
    return args;
  }

  // `panels` counts through the groups.
  void multiply(const Task& task, const Constants& known, const Block& block, Interval panels, Prefetch after) const {
    GemmArgs args = locate_input(task, known, block);
    args.weights = weights_;
    args.scratch = scratch_as<float>(task, panel_at_);
    args.bias = bias_;
    args.is_output_cold = is_output_large_ && task.outputs[0].ring_rows == INT64_MAX;
    const int64_t count = layout_.count();
    for (int64_t group = 0; group * count < panels.end; ++group) {
      const Interval own = {std::max<int64_t>(panels.begin - group * count, 0),
                            std::min(panels.end - group * count, count)};
      multiply_group(task, known, block, args, {group * group_outputs_, group * layout_.padded_outputs(), own, after});
      args.input += group_channels_ * kernel.input_bytes;
      args.weights += layout_.bytes();
      if (bias_ != nullptr) args.bias += format.cells(group_outputs_);
    }
    if (!finishes_panels()) finish(task, block.rows, block.pixels(), {0, outputs[0].channels});
  }

  struct GroupPart {
    int64_t first_output;
    int64_t first_slot;
    Interval panels;
    Prefetch after;
  };

  void multiply_group(const Task& task, const Constants& known, const Block& block, GemmArgs& whole,
                      const GroupPart& part) const {
    const Interval pixels = block.pixels();
    const Output floats = has_integer_sums() ? Output{} : output(task, block.rows);
    for (Interval slice = layout_.slice_at(0); slice.size() > 0; slice = layout_.slice_at(slice.end)) {
      const bool is_last = slice.end == layout_.steps();
      whole.prefetch =
          is_last ? part.after : layout_.panel_of(whole.weights, layout_.slice_at(slice.end), part.panels.begin);
      layout_.for_each_panel(whole, slice, part.panels, [&](const GemmArgs& args, Interval some) {
        const Interval channels = format.cells(Interval{part.first_output + some.begin, part.first_output + some.end});
        if (has_integer_sums()) {
          kernel.multiply_integers(
              args, integer_output(task, known, block.rows.begin, pixels, channels, part.first_slot + some.begin));
        } else {
          Output out = floats.part(pixels.begin, pixels.size(), channels.begin, channels.size());
          if (!is_last) out.epilogue = {};
          kernel.multiply_floats(args, out);
        }
        if (is_last && finishes_panels()) finish(task, block.rows, pixels, channels);
      });
    }
  }

  // Beside weights that do not stay, a block's output is too large to be still in the cache when it is whole.
  bool finishes_panels() const { return unit_ == Unit::kPanel || (!weights_stay_ && !has_table()); }

  std::shared_ptr<const PackedGemm> packed_;
  const GemmLayout& layout_ = packed_->layout;
  const float* bias_ = packed_->bias ? packed_->bias.values<float>().data() : nullptr;

  const std::byte* weights_ = packed_->weights.data();

  bool is_pointwise_ = shape.is_pointwise();
  bool is_planar_ = false;
  bool is_staged_ = false;
  bool weights_stay_;
  bool is_output_large_;
  Unit unit_ = Unit::kRow;
  int64_t group_channels_ = shape.channels / shape.groups;
  int64_t group_outputs_ = shape.group_outputs();
  int64_t source_bytes_ = 0;
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t staged_width_ = 1;  // In pixels.
  // Places in the scratch memory.
  int64_t offsets_at_ = 0;
  int64_t terms_at_ = 0;
  int64_t staged_at_ = 0;
  int64_t panel_at_ = 0;
};

}  // namespace

std::unique_ptr<Step> make_gemm(Lowering& lowering, const Node& node, const ConvShape& shape,
                                std::shared_ptr<const PackedGemm> packed,
                                std::shared_ptr<const Requantizer> requantizer) {
  return std::make_unique<GemmStep>(lowering, node, shape, std::move(packed), std::move(requantizer));
}

}  // namespace halfpixel::cpu
