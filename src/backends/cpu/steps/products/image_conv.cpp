// A network's first layer under relaxed precision, in block floating point.
//
// Pixels differ too little, beside their size, for bfloat16, and three channels are too few to share a scale. So here
// a block is all the input under one row of the output. It is staged as lines: one for each row of the window, or for
// each row and plane. A last line holds the scale, wherever a pixel's window may start.
#include <algorithm>
#include <cmath>

#include "backends/cpu/steps/products/importance.hpp"
#include "backends/cpu/steps/products/packed_gemm.hpp"
#include "core/memory.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kColours = 3;
constexpr int64_t kMostWindowRows = 32;

struct ImageLines {
  ImageLines(const ConvShape& shape, bool is_planar)
      : planes(is_planar ? kColours : 1),
        count(shape.down.kernel * planes),
        pixel_elements(kColours / planes),
        run(round_up(shape.across.kernel * pixel_elements, 2)) {}

  int64_t depth() const { return count * run; }

  int64_t planes;
  int64_t count;
  int64_t pixel_elements;
  int64_t run;  // What a window takes of each line, in whole words.
};

struct ImageWeights {
  ImageLines lines;
  GemmLayout layout;
  Tensor packed;
  Tensor bias;
};

// From [output][row][column][colour] to [output][line][run], and then as the kernel wants it.
[[gnu::cold]] Tensor pack(const Tensor& weights, const ImageLines& lines, const GemmLayout& layout,
                          const Kernels& kernels) {
  const int64_t depth = lines.depth();
  const int64_t columns = weights.shape()[2];
  std::vector<float> ordered(weights.shape()[0] * depth);
  for (int64_t i = 0; const float weight : weights.values<float>()) {
    const int64_t colour = i % kColours;
    const int64_t line = i / kColours / columns * lines.planes + colour / lines.pixel_elements;
    ordered[line * lines.run + i / kColours % columns * lines.pixel_elements + colour % lines.pixel_elements] = weight;
    ++i;
  }
  const std::vector<float> ones(depth, 1);
  return pack_block_floats({ordered.data(), depth, 1}, layout, {depth, ones.data()}, kernels);
}

// One colour may be large only because its weights are small, and would then take the others' bits.
bool has_alike_colours(WeightCache& cache, const ProductLayer& layer) {
  constexpr float kMostRatio = 4;
  const Tensor importance = channel_importance(cache, layer);
  const auto [least, most] = std::ranges::minmax(importance.values<float>());
  return most <= kMostRatio * least;
}

[[gnu::cold]] std::optional<ImageWeights> prepare(Lowering& lowering, const Node& node, const ConvShape& shape) {
  const ProductLayer layer = describe_float_layer(lowering, node, shape);
  const ImageLines lines(shape, layer.is_planar);
  const GemmDepth blocks = {1, block_depth(lines.depth())};
  const auto depth_for = [&](const GemmKernel& row) {
    if (row.scale_lines != nullptr) return blocks;
    return row.weight_bits == 32 && row.group == 1 ? GemmDepth{1, shape.depth()} : GemmDepth{};
  };
  const GemmKernel& row =
      choose_kernel(lowering.machine, {DType::kFloat32, shape.outputs, layer.shape.output_pixels(), depth_for});
  if (row.scale_lines == nullptr || is_small_head(lowering, node, layer) || !has_alike_colours(lowering.weights, layer))
    return std::nullopt;
  const GemmLayout layout(row, shape.outputs, blocks, lowering.machine.cache_bytes);
  const auto make = [&](const Tensor& resident) {
    return pack(resident, lines, layout, lowering.machine.table_of(row));
  };
  const Tensor packed = lowering.weights.derive(layer.weights, "image" + layout.cache_key() + layer.cache_key(), make);
  return ImageWeights{lines, layout, packed, layer.bias};
}

class ImageConv final : public FusedStep {
 public:
  ImageConv(Lowering& lowering, const Node& node, const ConvShape& shape, std::shared_ptr<const ImageWeights> weights)
      : shape_(shape), weights_(std::move(weights)) {
    const bool is_planar = lines_.planes > 1;
    inputs = {
        lowering.read(is_planar ? planar_source(lowering.graph, shape, node.inputs[0]) : node.inputs[0], kDenseExact)};
    inputs[0].is_by_rows = !is_planar;
    for (int64_t at = 0; at < lines_.depth(); at += 2)
      offsets_.push_back(static_cast<int32_t>(at / lines_.run * line_step_ + at % lines_.run));
    offsets_.push_back(static_cast<int32_t>(lines_.count * line_step_));
    scratch_bytes = blank_at_ + shape.across.input * lines_.pixel_elements * kFloatBytes;
    weight_bytes = layout_.bytes();
    cycles = layout_.cycles(shape.output_pixels());
    open_output(lowering, node);
  }

  void run(const Task& task) const override {
    const Interval filled = filled_cells(shape_.across);
    const float* sources[kMostWindowRows * kColours];
    const BlockLines block = {.lines = sources,
                              .count = lines_.count,
                              .length = filled.size() * lines_.pixel_elements,
                              .depth = shape_.depth(),
                              .first = filled.begin * lines_.pixel_elements,
                              .line_step = line_step_};
    const GemmArgs whole = {.input = task.scratch,
                            .pixel_step = shape_.across.stride * lines_.pixel_elements,
                            .offsets = offsets_.data(),
                            .weights = weights_->packed.data(),
                            .bias = weights_->bias ? weights_->bias.values<float>().data() : nullptr};
    std::fill_n(task.scratch, scratch_bytes, std::byte{0});
    produce(task, task.units, 1, [&](Interval row, const Output& out) {
      list_lines(task, shape_.strip(row), sources);
      layout_.kernel().scale_lines(block, task.scratch);
      layout_.for_each_panel(whole, layout_.slice_at(0), {0, layout_.count()},
                             [&](const GemmArgs& args, Interval some) {
                               layout_.kernel().multiply_floats(args, out.part(0, out.pixels, some.begin, some.size()));
                             });
    });
  }

 private:
  Interval own_rows_needed(Interval rows) const override { return shape_.rows_needed(rows); }

  void list_lines(const Task& task, const Strip& at, const float** to) const {
    const View& input = task.inputs[0];
    const auto* blank = reinterpret_cast<const float*>(task.scratch + blank_at_);
    const int64_t first = first_input(shape_.across) * lines_.pixel_elements;
    for (int64_t tap = 0; tap < shape_.down.kernel; ++tap) {
      const int64_t row = shape_.input_row(at, 0, shape_.down.source(at.row, tap));
      for (int64_t plane = 0; plane < lines_.planes; ++plane) {
        const int64_t in_planes = row + at.top * (kColours - 1) + plane * shape_.down.input;
        *to++ = row < 0
                    ? blank
                    : first + (lines_.planes > 1 ? input.floats() + in_planes * shape_.across.input : input.row(row));
      }
    }
  }

  ConvShape shape_;
  std::shared_ptr<const ImageWeights> weights_;
  const ImageLines& lines_ = weights_->lines;
  const GemmLayout& layout_ = weights_->layout;
  // In 16-bit elements.
  int64_t line_step_ = round_up(padded_length(shape_.across) * lines_.pixel_elements + kLineBytes / 2, kLineBytes / 2);
  int64_t blank_at_ = 2 * (lines_.count + 1) * line_step_;  // A line of zeros, in the scratch memory.
  std::vector<int32_t> offsets_;
};

}  // namespace

bool lower_image_conv(Lowering& lowering, const Node& node, const ConvShape& shape) {
  const bool is_image = shape.channels == kColours && shape.groups == 1 && shape.across.kernel > 1 && !shape.is_line &&
                        lowering.graph.shape(node.inputs[1]).size() == 4;
  const bool suits = shape.across.dilation == 1 && shape.down.kernel <= kMostWindowRows;
  if (!kHasBlockFloats || !is_image || !suits || !has_constant_weights(node) || !lowering.may_round(node)) return false;
  const auto prepared = lowering.once(node, [&] { return prepare(lowering, node, shape); });
  const std::optional<ImageWeights>& weights = *prepared;
  if (!weights) return false;
  const std::shared_ptr<const ImageWeights> kept(prepared, &*weights);
  lowering.emit(std::make_unique<ImageConv>(lowering, node, shape, kept), node, "scaled int16 image");
  return true;
}

}  // namespace halfpixel::cpu
