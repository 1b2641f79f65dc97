// The GEMM driver: a dense convolution or a matrix product by constant weights, on any row of the table of kernels.
//
// The output is cut into blocks of pixels whose input stays in the cache while every panel of weights passes over it.
#include <algorithm>
#include <numeric>

#include "backends/cpu/steps/products/fed_weights.hpp"
#include "backends/cpu/steps/products/gemm_input.hpp"
#include "core/limits.hpp"

namespace halfpixel::cpu {
namespace {

// Either height of tile divides it.
constexpr int64_t kTileMultiple = 24;
constexpr double kPanelCallCycles = 200;

class GemmStep final : public GemmInput {
 public:
  GemmStep(Lowering& lowering, const Node& node, const ConvShape& given, std::shared_ptr<const PackedGemm> gemm,
           std::shared_ptr<const Requantizer> requantizer)
      : GemmInput(given, std::move(gemm), std::move(requantizer)) {
    open_input(lowering, node.inputs[0]);
    weight_bytes = shape.groups * layout_.bytes();
    if (weights_ != nullptr) {
      first_weights = layout_.panel_of(weights_, layout_.slice_at(0), 0);
    } else {
      open_fed_weights(pack_fed_weights(lowering, node, shape, packed), weight_bytes);
    }
    weights_stay_ = weight_bytes <= lowering.machine.cache_bytes / 2 && kernel.narrow == nullptr;
    is_output_large_ = shape.output_pixels() * shape.outputs * kFloatBytes > 2 * lowering.machine.cache_bytes;
    cycles = layout_.cycles(shape.output_pixels()) * static_cast<double>(shape.groups);
    call_cycles += kPanelCallCycles * static_cast<double>(all_panels());
    choose_blocks(lowering.machine.cache_bytes);

    reserve_for_blocks(block_rows_, block_columns_);
    if (kernel.narrow != nullptr) panel_at_ = reserve_scratch(2 * layout_.offset(1));
    open_product_output(lowering, node);
    choose_units();
  }

  void run(const Task& task) const override {
    const Constants known = constants(task);
    list_all_offsets(task);
    const Interval panels = unit_ == Unit::kPanel ? task.units : Interval{0, all_panels()};
    if (unit_ == Unit::kColumns) return run_columns(task, known);
    const Interval rows = unit_ == Unit::kRow ? task.units : Interval{0, all_rows()};
    // Each block fetches the weights that do not stay, so none should be small.
    const bool is_even = !weights_stay_ && (is_pointwise || shape.is_line);
    const int64_t most = is_even ? ceil_div(rows.size(), ceil_div(rows.size(), block_rows_)) : block_rows_;
    for (int64_t y = rows.begin, count = 0; y < rows.end; y += count) {
      count = std::min({rows.end - y, most, rows_together(task, y), input_rows_together(task, y)});
      multiply(task, known, {{y, y + count}, {0, shape.width()}}, panels,
               prefetch_after(y == rows.begin, y + count == rows.end));
    }
  }

 private:
  // What threads divide.
  enum class Unit { kRow, kColumns, kPanel };

  // Where the weights stay in the cache, the kernel prefetches the next block's input instead.
  void run_columns(const Task& task, const Constants& known) const {
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t y = unit / blocks_across();
      const int64_t x = unit % blocks_across() * block_columns_;
      Prefetch after = prefetch_after(unit == task.units.begin, unit + 1 == task.units.end);
      if (const Prefetch next = input_of_block(task, y, x + block_columns_); after.bytes == 0 && next.bytes > 0)
        after = next;
      multiply(task, known, {{y, y + 1}, {x, std::min(x + block_columns_, shape.across.output)}}, {0, all_panels()},
               after);
    }
  }

  // While the weights stay in the nearest cache a small block does too; otherwise a large one spreads the cost of
  // fetching them.
  int64_t block_pixels(int64_t cache_bytes) const {
    if (is_pointwise && (kernel.can_resume || kernel.scale_inputs != nullptr) && !weights_stay_)
      return ceil_div(cache_bytes / 3, layout_.slice_at(0).size() * kernel.group * kernel.input_bytes);
    constexpr int64_t kNearBytes = 24 << 10;
    const int64_t read = shape.channels * shape.deep.kernel * shape.down.stride *
                         std::min(shape.across.stride, padded_length(shape.across));
    const int64_t budget = weight_bytes <= kNearBytes ? kNearBytes : cache_bytes / (weights_stay_ ? 8 : 2);
    return std::max<int64_t>(budget / (kernel.input_bytes * (read + shape.outputs)), is_pointwise ? 48 : 192);
  }

  void choose_blocks(int64_t cache_bytes) {
    const int64_t pixels = block_pixels(cache_bytes);
    const int64_t width = shape.across.output;
    if (shape.is_line) {
      block_rows_ = std::min(round_up(pixels, kTileMultiple), width);
      return set_block_columns(block_rows_);
    }
    // A window as high as a spectrogram gives one very long row.
    const bool cuts_rows = shape.down.output == 1 && width >= 2 * pixels;
    block_columns_ = cuts_rows ? std::min(round_up(pixels, kTileMultiple), width) : width;
    set_block_columns(block_columns_);
    if (cuts_rows) return;
    constexpr int64_t kMaxStagedBytes = 64 << 20;
    const int64_t least = std::min(
        ceil_div(pixels, width), ceil_div(kMaxStagedBytes / shape.deep.kernel, shape.down.stride * staged_row_bytes()));
    const int64_t even = round_up(least, kTileMultiple / std::gcd(width, kTileMultiple));
    block_rows_ = std::min(even <= 2 * least ? even : least, is_pointwise ? all_rows() : shape.down.output);
  }

  // With more weights than pixels, threads divide the panels rather than each read them all. A table needs whole
  // pixels.
  void choose_units() {
    const bool is_short_line = shape.is_line && !weights_stay_ && all_rows() < 2 * block_rows_;
    const bool has_few_pixels =
        shape.outputs > 16 * shape.output_pixels() || (all_rows() < 4 && all_panels() > all_rows()) || is_short_line;
    if (blocks_across() > 1) {
      unit_ = Unit::kColumns;
      units = all_rows() * blocks_across();
    } else if (all_panels() > 1 && has_few_pixels && !has_table()) {
      unit_ = Unit::kPanel;
      units = all_panels();
    }
    units_are_rows = unit_ == Unit::kRow;
  }

  int64_t all_rows() const { return shape.rows(); }
  int64_t all_panels() const { return shape.groups * layout_.count(); }
  int64_t blocks_across() const { return ceil_div(shape.width(), block_columns_); }

  // Panels prefetch each other when they are first used, and every time if they cannot all stay in the cache.
  Prefetch prefetch_after(bool is_first, bool is_last) const {
    if (is_last && next_weights.data != nullptr) return next_weights;
    if (!weights_stay_) return first_weights;
    return is_first || is_last ? Prefetch{first_weights.data, 0} : Prefetch{};
  }

  // `panels` counts through the groups.
  void multiply(const Task& task, const Constants& known, const Block& block, Interval panels, Prefetch after) const {
    GemmArgs args = locate_input(task, known, block);
    args.weights = weights_ != nullptr ? weights_ : fed_weights(task);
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
    for (Interval slice = layout_.slice_at(0); slice.size() > 0; slice = layout_.slice_at(slice.end)) {
      const bool is_last = slice.end == layout_.steps();
      // It moves along in place. A copy of fields just written would wait for all the last panel's stores.
      Output out = has_integer_sums() ? Output{} : output(task, block.rows);
      Interval out_at = {};
      if (!is_last) out.epilogue = {};
      whole.prefetch =
          is_last ? part.after : layout_.panel_of(whole.weights, layout_.slice_at(slice.end), part.panels.begin);
      layout_.for_each_panel(whole, slice, part.panels, [&](const GemmArgs& args, Interval some) {
        const Interval channels = format.cells(Interval{part.first_output + some.begin, part.first_output + some.end});
        if (has_integer_sums()) {
          kernel.multiply_integers(
              args, integer_output(task, known, block.rows.begin, pixels, channels, part.first_slot + some.begin));
        } else {
          out.narrow(out_at.size() == 0 ? pixels.begin : 0, pixels.size(), channels.begin - out_at.begin,
                     channels.size());
          out_at = channels;
          kernel.multiply_floats(args, out);
        }
        if (is_last && finishes_panels()) finish(task, block.rows, pixels, channels);
      });
    }
  }

  // Beside weights that do not stay, a block's output is too large to be still in the cache when it is whole.
  bool finishes_panels() const { return unit_ == Unit::kPanel || (!weights_stay_ && !has_table()); }

  const GemmLayout& layout_ = packed->layout;
  const float* bias_ = packed->bias ? packed->bias.values<float>().data() : nullptr;
  const std::byte* weights_ = packed->weights ? packed->weights.data() : nullptr;

  bool weights_stay_;
  bool is_output_large_;
  Unit unit_ = Unit::kRow;
  int64_t group_channels_ = shape.channels / shape.groups;
  int64_t group_outputs_ = shape.group_outputs();
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t panel_at_ = 0;  // In the scratch memory.
};

}  // namespace

void lower_gemm(Lowering& lowering, const Node& node, const ConvShape& shape, std::shared_ptr<const PackedGemm> packed,
                std::shared_ptr<const Requantizer> requantizer) {
  const char* name = packed->layout.kernel().name;
  lowering.emit(std::make_unique<GemmStep>(lowering, node, shape, std::move(packed), std::move(requantizer)), node,
                name);
}

}  // namespace halfpixel::cpu
