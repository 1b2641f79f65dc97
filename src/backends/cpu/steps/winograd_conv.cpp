// A dense 3x3 convolution of stride 1 in a quarter of the multiplications. A batch of 4x4 tiles is transformed, each of
// its 36 terms is multiplied by its own matrix of weights, and the products are transformed back.
#include <array>

#include "backends/cpu/steps/conv.hpp"
#include "backends/cpu/steps/panels.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kTerms = kWinogradPatch * kWinogradPatch;
constexpr int64_t kFloatBytes = sizeof(float);

// Row i evaluates the kernel's polynomial at point i, and divides by what the input transform's polynomial is there.
constexpr std::array<std::array<double, 3>, kWinogradPatch> kernel_transform() {
  constexpr double kA = kWinogradA;
  constexpr double kB = kWinogradB;
  constexpr double kAtA = 2 * kA * kA * (kA * kA - kB * kB);
  constexpr double kAtB = 2 * kB * kB * (kB * kB - kA * kA);
  return {{{1 / (kA * kA * kB * kB), 0, 0},
           {1 / kAtA, kA / kAtA, kA * kA / kAtA},
           {1 / kAtA, -kA / kAtA, kA * kA / kAtA},
           {1 / kAtB, kB / kAtB, kB * kB / kAtB},
           {1 / kAtB, -kB / kAtB, kB * kB / kAtB},
           {0, 0, 1}}};
}

// Each term's packed matrix is a weighted sum of the nine taps' packed matrices.
Tensor transform_weights(const Tensor& weights, const Panels& panels) {
  constexpr auto kTransform = kernel_transform();
  Tensor taps = Tensor::uninitialized(DType::kFloat32, {9, panels.floats()});
  std::array<const float*, 9> matrices;
  for (int64_t tap = 0; tap < 9; ++tap) {
    float* packed = taps.values<float>().data() + tap * panels.floats();
    panels.pack({weights.values<float>().data() + tap * panels.depth(), 9 * panels.depth(), 1}, packed);
    matrices[tap] = packed;
  }
  Tensor terms = Tensor::uninitialized(DType::kFloat32, {kTerms, panels.floats()});
  for (int64_t term = 0; term < kTerms; ++term) {
    std::array<float, 9> factors;
    for (int64_t tap = 0; tap < 9; ++tap) {
      factors[tap] =
          static_cast<float>(kTransform[term / kWinogradPatch][tap / 3] * kTransform[term % kWinogradPatch][tap % 3]);
    }
    const Output out{terms.values<float>().data() + term * panels.floats(), 0, 1, panels.floats()};
    panels.kernels().blend_rows(matrices.data(), 0, factors.data(), 9, out);
  }
  return terms;
}

int64_t tile_count(const ConvShape& shape) {
  return shape.images * ceil_div(shape.down.output, kWinogradTile) * ceil_div(shape.across.output, kWinogradTile);
}

bool weights_stay(const Machine& machine, const Panels& panels) {
  return kTerms * panels.floats() * kFloatBytes <= machine.cache_bytes / 2;
}

// Weights that stay in the cache allow small batches, which stay there too. Others are fetched as few times as can be.
int64_t batch_tiles(const Machine& machine, const Panels& panels) { return weights_stay(machine, panels) ? 24 : 72; }

double winograd_cycles(const Machine& machine, const ConvShape& shape) {
  const Panels panels(machine, shape.outputs, shape.channels, shape.channels);
  const int64_t tiles = tile_count(shape);
  const int64_t batch = batch_tiles(machine, panels);
  const int64_t lanes = machine.kernels->lanes;
  const int64_t transforms = 150 * (ceil_div(shape.channels, lanes) + ceil_div(shape.outputs, lanes));
  const int64_t fetches =
      weights_stay(machine, panels) ? 0 : ceil_div(tiles, batch) * panels.floats() * kFloatBytes / 5;
  return static_cast<double>(kTerms) * (panels.cycles(tiles) + static_cast<double>(fetches)) +
         static_cast<double>(tiles * transforms);
}

class WinogradConv final : public FusedStep {
 public:
  WinogradConv(Lowering& lowering, const ConvShape& shape, const ConvOperands& operands)
      : shape_(shape),
        panels_(lowering.machine, shape.outputs, shape.channels, shape.channels),
        input_kernels_(lowering.machine.kernels_for(shape.channels)),
        bias_(operands.bias),
        batch_(std::min(batch_tiles(lowering.machine, panels_), tile_count(shape))),
        tiles_across_(ceil_div(shape.across.output, kWinogradTile)),
        input_step_(round_up(shape.channels, input_kernels_.lanes)),
        output_step_(round_up(shape.outputs, panels_.kernels().lanes)) {
    weights_ = lowering.weights.derive(operands.weights, "winograd " + panels_.form(),
                                       [&] { return transform_weights(operands.weights, panels_); });
    inputs = {lowering.read(operands.x, kStrided)};
    weights_stay_ = weights_stay(lowering.machine, panels_);
    block_rows = kWinogradTile;
    image_rows = shape.down.output;
    scratch_bytes = kTerms * (term_step(input_step_) + term_step(output_step_)) * kFloatBytes;
    weight_bytes = static_cast<int64_t>(weights_.byte_size()) + scratch_bytes;
    cycles = winograd_cycles(lowering.machine, shape);
  }

  void run(const Task& task) const override {
    const int64_t end = tile_row_of(task.units.end - 1) * tiles_across_ + tiles_across_;
    const int64_t begin = tile_row_of(task.units.begin) * tiles_across_;
    // Even batches, in multiples of the matrix kernel's tiles.
    const int64_t batch = std::min(batch_, round_up(ceil_div(end - begin, ceil_div(end - begin, batch_)), 12));
    for (int64_t first = begin; first < end; first += batch)
      run_batch(task, {first, std::min(first + batch, end)}, first == begin);
    for (int64_t y = task.units.begin; y < task.units.end; ++y) finish(task, {y, y + 1}, {0, shape_.outputs});
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return rows_under(shape_.down, rows); }

  // One line more than a power of two, so that the 36 terms of a tile do not compete for one set of the cache.
  int64_t term_step(int64_t tile_step) const { return (ceil_div(batch_ * tile_step, 16) | 1) * 16; }
  int64_t tiles_down() const { return ceil_div(shape_.down.output, kWinogradTile); }
  int64_t tile_row_of(int64_t y) const { return y / image_rows * tiles_down() + y % image_rows / kWinogradTile; }

  // Calls visit(image, top row, tile columns, place in the batch) for each row of tiles that the batch touches.
  template <class Visitor>
  void for_each_tile_row(Interval tiles, const Visitor& visit) const {
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const int64_t tile_row = tile / tiles_across_;
      const int64_t column = tile % tiles_across_;
      const int64_t count = std::min(tiles.end - tile, tiles_across_ - column);
      visit(tile_row / tiles_down(), tile_row % tiles_down() * kWinogradTile, Interval{column, column + count},
            tile - tiles.begin);
      tile += count;
    }
  }

  void run_batch(const Task& task, Interval tiles, bool is_cold) const {
    const WinogradTerms terms{task.scratch_floats(), input_step_, term_step(input_step_)};
    const WinogradTerms products{terms.data + kTerms * terms.term_step, output_step_, term_step(output_step_)};
    const auto from = [](WinogradTerms all, int64_t place) {
      all.data += place * all.tile_step;
      return all;
    };
    for_each_tile_row(tiles, [&](int64_t image, int64_t top, Interval columns, int64_t place) {
      input_kernels_.winograd_forward(patches(task.inputs[0], image, top, columns), from(terms, place));
    });
    const int64_t term_bytes = panels_.floats() * kFloatBytes;
    for (int64_t term = 0; term < kTerms; ++term) {
      const Upcoming next_term{weights_.data() + (term + 1) % kTerms * term_bytes, panels_.offset(1) * kFloatBytes};
      panels_.multiply({.input = terms.data + term * terms.term_step,
                        .pixel_step = input_step_,

                        .weights = weights_.values<float>().data() + term * panels_.floats(),
                        .upcoming = is_cold || !weights_stay_ ? next_term : Upcoming{}},
                       {products.data + term * products.term_step, output_step_, tiles.size(), shape_.outputs},
                       {0, panels_.count()});
    }
    for_each_tile_row(tiles, [&](int64_t image, int64_t top, Interval columns, int64_t place) {
      const int64_t count = std::min(kWinogradTile, image_rows - top);
      const int64_t left = columns.begin * kWinogradTile;
      const int64_t width = std::min(columns.end * kWinogradTile, shape_.across.output) - left;
      std::array<Output, kWinogradTile> rows;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t y = image * image_rows + top + i;
        rows[i] = output(task, {y, y + 1}).part(left, width, 0, shape_.outputs);
      }
      panels_.kernels().winograd_back(from(products, place), bias_.values<float>().data(), rows.data(), count);
    });
  }

  WinogradPatches patches(const View& input, int64_t image, int64_t top, Interval columns) const {
    WinogradPatches result{.stride = input.stride,
                           .width = shape_.across.input,
                           .channels = shape_.channels,
                           .first_column = shape_.across.source(columns.begin * kWinogradTile, 0),
                           .tiles = columns.size()};
    for (int64_t i = 0; i < kWinogradPatch; ++i) {
      const int64_t y = shape_.down.source(top, i);
      if (y >= 0 && y < shape_.down.input) result.rows[i] = input.row(image * shape_.down.input + y);
    }
    return result;
  }

  ConvShape shape_;
  Panels panels_;
  const Kernels& input_kernels_;
  Tensor weights_;
  Tensor bias_;
  int64_t batch_;
  int64_t tiles_across_;
  int64_t input_step_;
  int64_t output_step_;
  bool weights_stay_;
};

}  // namespace

bool winograd_pays(const Machine& machine, const ConvShape& shape) {
  if (shape.groups != 1 || !shape.is_plain_3x3() || shape.channels < 8) return false;
  const Panels direct(machine, shape.outputs, 9 * shape.channels, 3 * shape.channels);
  return 1.15 * winograd_cycles(machine, shape) < direct.cycles(shape.output_pixels());
}

std::unique_ptr<FusedStep> make_winograd_conv(Lowering& lowering, const ConvShape& shape,
                                              const ConvOperands& operands) {
  return std::make_unique<WinogradConv>(lowering, shape, operands);
}

}  // namespace halfpixel::cpu
