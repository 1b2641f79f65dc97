// A dense convolution of stride 1 along a line, in about half the multiplications (see line_weights.hpp). A stretch is
// staged and transformed, each term is multiplied by its own weights, and the products are transformed back. As in
// winograd_conv.cpp, a tile that holds a NaN, an infinity or an outlier is computed again directly.
#include <cmath>

#include "backends/cpu/steps/products/gemm_input.hpp"
#include "backends/cpu/steps/products/line_weights.hpp"
#include "kernels/products/wide.hpp"

namespace halfpixel::cpu {
namespace {

// A last part that is not full still reads the inputs under its missing taps.
ConvShape with_whole_parts(ConvShape shape, LineForm form) {
  shape.across.kernel = form.taps * form.parts;
  return shape;
}

class LineConv final : public GemmInput {
 public:
  LineConv(Lowering& lowering, const Node& node, const ConvShape& given, std::shared_ptr<const LineWeights> weights)
      : GemmInput(with_whole_parts(given, weights->form), weights->direct, nullptr),
        weights_(std::move(weights)),
        kernels_(*lowering.machine.kernels),
        taps_(given.across.kernel),
        most_blocks_(std::min(ceil_div(weights_->batch, dilation_), ceil_div(given.across.output, block_))) {
    open_input(lowering, node.inputs[0]);
    block_rows = block_;
    image_rows = shape.across.output;
    const int64_t rows = most_blocks_ * block_;
    set_block_columns(rows);
    reserve_for_blocks(rows, 1);
    terms_at_ = reserve_scratch(form_.terms() * term_step_ * kFloatBytes);
    products_at_ = reserve_scratch(form_.terms() * product_step_ * kFloatBytes);
    results_at_ = reserve_scratch(rows * shape.outputs * kFloatBytes);
    energies_at_ = reserve_scratch((rows + shape.across.span()) * kFloatBytes);
    weight_bytes = static_cast<int64_t>(weights_->terms.byte_size());
    if (kernel.narrow != nullptr) panel_at_ = reserve_scratch(2 * packed->layout.offset(1));
    cycles = weights_->cycles(given);
    open_product_output(lowering, node);
  }

  void run(const Task& task) const override {
    for (int64_t y = task.units.begin, count = 0; y < task.units.end; y += count) {
      const int64_t rest = std::min(task.units.end - y, input_rows_together(task, y));
      const int64_t blocks = ceil_div(ceil_div(rest, block_), ceil_div(rest, most_blocks_ * block_));
      count = std::min(rest, blocks * block_);
      const GemmArgs staged = locate_input(task, {}, {{y, y + blocks * block_}, {0, 1}});
      multiply(task, reinterpret_cast<const float*>(staged.input), blocks);
      mend(task, staged, blocks);
      produce(task, {y, y + count}, count, [&](Interval rows, const Output& out) {
        kernels_.copy({scratch_as<float>(task, results_at_) + (rows.begin - y) * shape.outputs, shape.outputs}, out);
      });
    }
  }

 private:
  // A block's tiles lie side by side, so the transforms take them as one run.
  void multiply(const Task& task, const float* input, int64_t blocks) const {
    const GemmLayout& layout = weights_->layout;
    const int64_t count = form_.terms();
    auto* terms = scratch_as<float>(task, terms_at_);
    auto* products = scratch_as<float>(task, products_at_);
    const int64_t in = dilation_ * shape.channels;
    const int64_t out = dilation_ * shape.outputs;
    kernels_.wide->mix({weights_->forward.data(), count, count, blocks + form_.parts - 1, in, input, in, kLineTile * in,
                        terms, term_step_, in});
    GemmArgs whole{
        .pixel_step = shape.channels, .offsets = weights_->offsets.data(), .is_consecutive = layout.is_consecutive()};
    const std::byte* matrices = weights_->terms.data();
    for (int64_t term = 0; term < count; ++term) {
      whole.input = reinterpret_cast<const std::byte*>(terms + term * term_step_);
      whole.weights = matrices + term * layout.bytes();
      whole.bias = term == LineWeights::kBiasTerm ? bias_ : nullptr;
      whole.prefetch = layout.panel_of(matrices + (term + 1) % count * layout.bytes(), layout.slice_at(0), 0);
      multiply_panels(layout, whole,
                      {products + term * product_step_, shape.outputs, blocks * dilation_, shape.outputs});
    }
    kernels_.wide->mix({weights_->back.data(), count, kLineTile, blocks, out, products, product_step_, out,
                        scratch_as<float>(task, results_at_), out, kLineTile * out});
  }

  static void multiply_panels(const GemmLayout& layout, const GemmArgs& whole, const Output& out) {
    layout.for_each_panel(whole, layout.slice_at(0), {0, layout.count()}, [&](const GemmArgs& args, Interval some) {
      layout.kernel().multiply_floats(args, out.part(0, out.pixels, some.begin, some.size()));
    });
  }

  // A tile is safe if its inputs are finite, and not far larger than its faintest window. All its windows hold the
  // pixels from the last output's first on, or else one of two pixels.
  bool is_safe(const float* energies) const {
    constexpr float kMostContrast = 16 * 16;
    const auto sum = [&](int64_t first, int64_t last) {
      float total = 0;
      for (int64_t i = first; i < last; ++i) total += energies[i * dilation_];
      return total;
    };
    const int64_t end = std::max(taps_, kLineTile);
    const float shared = sum(kLineTile - 1, end);
    const float faintest = taps_ < kLineTile ? std::min(shared, energies[(taps_ - 1) * dilation_]) : shared;
    const float all = shared + (sum(0, kLineTile - 1) + sum(end, shape.across.kernel + kLineTile - 1));
    return all < HUGE_VALF && all / kMostContrast <= faintest;
  }

  void mend(const Task& task, GemmArgs direct, int64_t blocks) const {
    const std::byte* staged = direct.input;
    auto* energies = scratch_as<float>(task, energies_at_);
    kernels_.wide->energies(reinterpret_cast<const float*>(staged), blocks * block_ + shape.across.span() - 1,
                            shape.channels, weights_->importance.values<float>().data(), energies);
    direct.pixel_step *= dilation_;
    direct.weights = packed->weights.data();
    direct.scratch = scratch_as<float>(task, panel_at_);
    direct.bias = bias_;
    for (int64_t first = 0; first < blocks * block_; first += block_) {
      for (int64_t x = first; x < first + dilation_; ++x) {
        if (is_safe(energies + x)) continue;
        direct.input = staged + x * shape.channels * kFloatBytes;
        float* results = scratch_as<float>(task, results_at_) + x * shape.outputs;
        multiply_panels(packed->layout, direct, {results, dilation_ * shape.outputs, kLineTile, shape.outputs});
      }
    }
  }

  // An odd number of lines, so that the terms of a tile do not compete for one set of the cache.
  int64_t step_for(int64_t blocks, int64_t channels) const {
    return (ceil_div(blocks * dilation_ * channels, 16) | 1) * 16;
  }

  std::shared_ptr<const LineWeights> weights_;
  const Kernels& kernels_;
  LineForm form_ = weights_->form;
  const float* bias_ = packed->bias ? packed->bias.values<float>().data() : nullptr;
  int64_t taps_;
  int64_t dilation_ = shape.across.dilation;
  int64_t block_ = kLineTile * dilation_;
  int64_t most_blocks_;
  int64_t term_step_ = step_for(most_blocks_ + form_.parts - 1, shape.channels);
  int64_t product_step_ = step_for(most_blocks_, shape.outputs);
  // Places in the scratch memory.
  int64_t terms_at_;
  int64_t products_at_;
  int64_t results_at_;
  int64_t energies_at_;
  int64_t panel_at_ = 0;
};

}  // namespace

bool lower_line_winograd(Lowering& lowering, const Node& node, const ConvShape& shape) {
  if (!has_constant_weights(node) || !suits_line_winograd(shape)) return false;
  const auto prepared = lowering.once(node, [&] { return prepare_line_weights(lowering, node, shape); });
  const std::optional<LineWeights>& weights = *prepared;
  if (!weights) return false;
  const std::shared_ptr<const LineWeights> kept(prepared, &*weights);
  lowering.emit(std::make_unique<LineConv>(lowering, node, shape, kept), node, "line winograd");
  return true;
}

}  // namespace halfpixel::cpu
