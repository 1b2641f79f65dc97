// A dense 3x3 convolution of stride 1 in fewer multiplications. A batch of tiles is transformed, each term is
// multiplied by its own matrix of weights, and the products are transformed back.
// A tile that holds a NaN, an infinity or an outlier is computed again directly, so that it spoils only its windows.
// Float16 is always finite, and its results are held only to the largest.
#include <array>

#include "backends/cpu/steps/products/direct_tile.hpp"
#include "backends/cpu/steps/products/winograd_weights.hpp"

namespace halfpixel::cpu {
namespace {

class WinogradConv final : public FusedStep {
 public:
  WinogradConv(Lowering& lowering, const Node& node, const ConvShape& shape,
               std::shared_ptr<const WinogradWeights> weights)
      : FusedStep(weights->format),
        shape_(shape),
        weights_(std::move(weights)),
        tiling_(lowering.machine, shape, weights_->side, weights_->layout),
        input_kernels_(format.kernels_for(lowering.machine, shape.channels)),
        output_kernels_(format.kernels_for(lowering.machine, shape.outputs)),
        direct_(lowering.machine, shape, *weights_),
        input_step_(round_up(
            (shape.deep.kernel - 1) * shape.channels + round_up(format.cells(shape.channels), input_kernels_.lanes),
            input_kernels_.lanes)),
        output_step_(round_up(format.cells(shape.outputs), output_kernels_.lanes)) {
    inputs = {lowering.read(node.inputs[0], kStrided, format)};
    inputs[0].is_by_rows = !shape.mixes_frames();
    block_rows = tiling_.side;
    image_rows = shape.down.output;
    scratch_bytes = tiling_.terms * (term_step(input_step_) + term_step(output_step_)) * kFloatBytes;
    blocks_at_ = scratch_bytes;
    if (weights_->has_blocks()) scratch_bytes += 2 * tiling_.batch * block_stride(stacked_channels(shape));
    weight_bytes = static_cast<int64_t>(weights_->terms.byte_size()) + scratch_bytes;
    if (!format.is_half()) scratch_bytes = std::max(scratch_bytes, direct_.scratch_floats() * kFloatBytes);
    cycles = tiling_.cycles;
    open_output(lowering, node);
  }

  void run(const Task& task) const override {
    const int64_t end = tile_row_of(task.units.end - 1) * tiling_.across + tiling_.across;
    const int64_t begin = tile_row_of(task.units.begin) * tiling_.across;
    // Even batches, in multiples of the matrix kernel's tiles.
    const int64_t batch =
        std::min(tiling_.batch, round_up(ceil_div(end - begin, ceil_div(end - begin, tiling_.batch)), 12));
    for (int64_t first = begin; first < end; first += batch)
      run_batch(task, {first, std::min(first + batch, end)}, first == begin);
    for (int64_t y = task.units.begin; y < task.units.end; ++y) finish(task, {y, y + 1});
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return shape_.rows_needed(rows); }

  // One line more than a power of two, so that the terms of a tile do not compete for one set of the cache.
  int64_t term_step(int64_t tile_step) const { return (ceil_div(tiling_.batch * tile_step, 16) | 1) * 16; }

  int64_t tile_row_of(int64_t y) const { return y / image_rows * tiling_.down + y % image_rows / tiling_.side; }

  // Calls visit(image, top row, tile columns, place in the batch) for each row of tiles that the batch touches.
  template <class Visitor>
  void for_each_tile_row(Interval tiles, const Visitor& visit) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t tile_row = tile / tiling_.across;
      const int64_t column = tile % tiling_.across;
      const int64_t count = std::min(tiles.end - tile, tiling_.across - column);
      visit(tile_row / tiling_.down, tile_row % tiling_.down * tiling_.side, Interval{column, column + count},
            tile - tiles.begin);
      tile += count;
    }
  }

  void run_batch(const Task& task, Interval tiles, bool is_cold) const {
    const WinogradTerms terms{task.scratch_floats(), input_step_, term_step(input_step_), tiling_.side};
    const WinogradTerms products{terms.data + tiling_.terms * terms.term_step, output_step_, term_step(output_step_),
                                 tiling_.side};
    const auto from = [](WinogradTerms all, int64_t place) {
      all.data += place * all.tile_step;
      return all;
    };
    std::array<bool, kMaxWinogradBatch> is_unsafe{};
    for_each_tile_row(tiles, [&](int64_t image, int64_t top, Interval columns, int64_t place) {
      for (int64_t frame = 0; frame < shape_.deep.kernel; ++frame)
        transform(patches(task.inputs[0], image, frame, top, columns), frame, from(terms, place), &is_unsafe[place]);
    });
    multiply(terms, products, tiles.size(), is_cold || !tiling_.weights_stay);
    for_each_tile_row(tiles, [&](int64_t image, int64_t top, Interval columns, int64_t place) {
      const TileRows out = tile_rows(task, image, top, columns);
      output_kernels_.winograd_back(from(products, place), weights_->bias.values<float>().data(), out.rows.data(),
                                    out.count);
    });
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      if (is_unsafe[tile - tiles.begin]) run_directly(task, tile);
    }
  }

  // The frames go in order, since each writes whole vectors. A tile is safe if it is so in each of them.
  void transform(const WinogradPatches& row, int64_t frame, WinogradTerms terms, bool* is_unsafe) const {
    terms.data += frame * shape_.channels;
    input_kernels_.winograd_forward(row, terms);
    if (format.is_half() || std::ranges::count(row.rows, nullptr) == kMaxWinogradPatch) return;
    const float* importance = weights_->importance.values<float>().data() + frame * shape_.channels;
    if (frame == 0) return input_kernels_.winograd_screen(row, terms, {importance, is_unsafe});
    std::array<bool, kMaxWinogradBatch> also_unsafe;
    input_kernels_.winograd_screen(row, terms, {importance, also_unsafe.data()});
    for (int64_t tile = 0; tile < row.tiles; ++tile) is_unsafe[tile] |= also_unsafe[tile];
  }

  void multiply(const WinogradTerms& terms, const WinogradTerms& products, int64_t tiles, bool prefetches) const {
    const GemmLayout& layout = weights_->layout;
    const Interval depth = layout.slice_at(0);
    const std::byte* matrices = weights_->terms.data();
    GemmArgs whole{.pixel_step = input_step_ * format.channels_in_cell(),
                   .offsets = weights_->offsets.data(),
                   .is_consecutive = layout.is_consecutive()};
    for (int64_t term = 0; term < tiling_.terms; ++term) {
      whole.input = reinterpret_cast<const std::byte*>(terms.data + term * terms.term_step);
      if (const auto scale_inputs = layout.kernel().scale_inputs) {
        std::byte* blocks = reinterpret_cast<std::byte*>(terms.data) + blocks_at_;
        const BlockChannels channels = {stacked_channels(shape_), weights_->importance.values<float>().data()};
        scale_inputs({terms.data + term * terms.term_step, input_step_}, tiles, channels, blocks);
        whole.input = blocks;
        whole.pixel_step = block_stride(channels.count);
      }
      whole.weights = matrices + term * layout.bytes();
      if (prefetches)
        whole.prefetch = layout.panel_of(matrices + (term + 1) % tiling_.terms * layout.bytes(), depth, 0);
      float* out = products.data + term * products.term_step;
      layout.for_each_panel(whole, depth, {0, layout.count()}, [&](const GemmArgs& args, Interval some) {
        const Interval cells = format.cells(some);
        layout.kernel().multiply_floats(args, {out + cells.begin, output_step_, tiles, cells.size()});
      });
    }
  }

  void run_directly(const Task& task, int64_t tile) const {
    for_each_tile_row({tile, tile + 1}, [&](int64_t image, int64_t top, Interval columns, int64_t /*place*/) {
      const TileRows out = tile_rows(task, image, top, columns);
      std::array<WinogradPatches, kMaxWinogradFrames> frames;
      for (int64_t frame = 0; frame < shape_.deep.kernel; ++frame)
        frames[frame] = patches(task.inputs[0], image, frame, top, columns);
      direct_.run(std::span(frames).first(shape_.deep.kernel), out.rows.data(), out.count, task.scratch_floats());
    });
  }

  // The output under some tiles of one row.
  struct TileRows {
    std::array<Output, kMaxWinogradTile> rows;
    int64_t count;
  };

  TileRows tile_rows(const Task& task, int64_t image, int64_t top, Interval columns) const {
    const int64_t left = columns.begin * tiling_.side;
    const int64_t width = std::min(columns.end * tiling_.side, shape_.across.output) - left;
    TileRows result{{}, std::min(tiling_.side, image_rows - top)};
    for (int64_t i = 0; i < result.count; ++i) {
      const int64_t y = image * image_rows + top + i;
      result.rows[i] = output(task, {y, y + 1}).part(left, width, 0, outputs[0].channels);
    }
    return result;
  }

  // Each frame of the output counts as an image. `frame` is a tap.
  WinogradPatches patches(const View& input, int64_t image, int64_t frame, int64_t top, Interval columns) const {
    WinogradPatches result{.stride = input.stride,
                           .width = shape_.across.input,
                           .channels = inputs[0].channels,
                           .first_column = shape_.across.source(columns.begin * tiling_.side, 0),
                           .tiles = columns.size()};
    const Strip at = shape_.strip({image * image_rows, image * image_rows + 1});
    for (int64_t i = 0; i < tiling_.side + 2; ++i) {
      const int64_t row = shape_.input_row(at, frame, shape_.down.source(top, i));
      if (row >= 0) result.rows[i] = input.row(row);
    }
    return result;
  }

  ConvShape shape_;
  std::shared_ptr<const WinogradWeights> weights_;
  WinogradTiling tiling_;
  const Kernels& input_kernels_;
  const Kernels& output_kernels_;
  DirectTile direct_;
  int64_t input_step_;
  int64_t output_step_;
  int64_t blocks_at_;  // In the scratch memory: one term, in block floating point.
};

}  // namespace

bool lower_winograd(Lowering& lowering, const Node& node, const ConvShape& shape) {
  if (!has_constant_weights(node) || !suits_winograd(shape)) return false;
  const auto prepared = lowering.once(node, [&] { return prepare_winograd(lowering, node, shape); });
  const std::optional<WinogradWeights>& weights = *prepared;
  if (!weights) return false;
  const std::shared_ptr<const WinogradWeights> kept(prepared, &*weights);
  lowering.emit(std::make_unique<WinogradConv>(lowering, node, shape, kept), node,
                kept->has_blocks() ? "scaled int16 winograd" : "winograd");
  return true;
}

}  // namespace halfpixel::cpu
