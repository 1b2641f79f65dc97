// A pool of floats whose pixels are too small for vectors, such as a heat map's, with a stride of 1 across.
//
// It is done in two passes, for each of which the kernel takes a whole row as one pixel. The first slides down the
// image, into padded lines. The second combines each line with itself, shifted by each tap.
#include "backends/cpu/steps/reductions/flat_pool.hpp"

#include <array>
#include <limits>

namespace halfpixel::cpu {
namespace {

constexpr int64_t kMostTaps = 64;  // On an axis.
constexpr int64_t kMostRows = 32;  // Of a unit.

// The lines of a batch are the rows of one image.
ConvShape as_images(ConvShape shape) {
  if (!shape.is_line) return shape;
  shape.down = {shape.images, shape.images};
  shape.images = 1;
  shape.is_line = false;
  return shape;
}

class FlatPool final : public Step {
 public:
  FlatPool(Lowering& lowering, const Node& node, const ConvShape& shape)
      : op_(*node.op.as<Pool>()), shape_(as_images(shape)), kernels_(*lowering.machine.kernels) {
    inputs = {lowering.read(node.inputs[0], input_floats_ % kernels_.lanes == 0 ? kDenseExact : kDense)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = shape_.frames() * blocks_;
    scratch_bytes = std::min(block_, shape_.down.output) * line_floats_ * kFloatBytes;
    cycles =
        static_cast<double>(shape.output_pixels() * shape.channels * (shape.down.kernel + shape.across.kernel)) / 8;
    for (int64_t x = 0; op_.kind == Pool::Kind::kAverage && x < shape.across.output; ++x) {
      const int64_t counted = std::max<int64_t>(op_.counted_taps(shape.across, x), 1);
      if (counted != shape.across.kernel)
        edges_.push_back({x, static_cast<float>(shape.across.kernel) / static_cast<float>(counted)});
    }
  }

  void run(const Task& task) const override {
    const WindowAxis& across = shape_.across;
    const int64_t channels = shape_.channels;
    const Interval filled = filled_cells(across);
    float* lines = task.scratch_floats();
    std::fill_n(lines, scratch_bytes / kFloatBytes,
                op_.kind == Pool::Kind::kMax ? std::numeric_limits<float>::lowest() : 0);
    std::array<const float*, kMostTaps> taps;
    for (int64_t k = 0; k < across.kernel; ++k) taps[k] = lines + k * across.dilation * channels;
    std::array<double, kMostRows> scales;
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t frame = unit / blocks_;
      const int64_t top = unit % blocks_ * block_;
      const int64_t count = std::min(block_, shape_.down.output - top);
      for (int64_t y = 0; op_.kind == Pool::Kind::kAverage && y < count; ++y)
        scales[y] = 1 / static_cast<double>(std::max<int64_t>(op_.counted_taps(shape_.down, top + y), 1));
      const float* image = task.inputs[0].floats() + frame * shape_.down.input * input_floats_;
      pool({&image, 1, input_floats_, part_of(shape_.down, {top, top + count})}, 1, scales.data(),
           {lines + filled.begin * channels, line_floats_, count, filled.size() * channels});
      const int64_t length = across.output * channels;
      const Output out = {task.outputs[0].floats() + (frame * shape_.down.output + top) * length, length, count,
                          length};
      scales.fill(1);
      pool({taps.data(), across.kernel, line_floats_, {count, count}}, across.kernel, scales.data(), out);
      mend_edges(out);
    }
  }

 private:
  // A column whose average is of fewer taps than the kernel has.
  struct Edge {
    int64_t column;
    float factor;
  };

  void pool(const WindowRows& rows, int64_t divisor, const double* scales, const Output& out) const {
    if (op_.kind == Pool::Kind::kMax) return kernels_.max_pool(rows, out);
    kernels_.average_pool(rows, 1 / static_cast<double>(divisor), scales, out);
  }

  void mend_edges(const Output& out) const {
    for (const Edge& edge : edges_) {
      for (int64_t c = edge.column * shape_.channels; c < (edge.column + 1) * shape_.channels; ++c) {
        for (int64_t y = 0; y < out.pixels; ++y) out.data[y * out.stride + c] *= edge.factor;
      }
    }
  }

  Pool op_;
  ConvShape shape_;
  const Kernels& kernels_;
  int64_t input_floats_ = shape_.across.input * shape_.channels;
  int64_t line_floats_ = padded_length(shape_.across) * shape_.channels;
  int64_t block_ = line_floats_ <= 256 ? kMostRows : 8;
  int64_t blocks_ = ceil_div(shape_.down.output, block_);
  std::vector<Edge> edges_;
};

}  // namespace

bool suits_flat_pool(const ConvShape& shape) {
  constexpr int64_t kMostChannels = 4;
  const WindowAxis& across = shape.across;
  return shape.channels <= kMostChannels && across.stride == 1 && across.output >= 16 && !shape.mixes_frames() &&
         std::max(across.span(), shape.down.kernel) <= kMostTaps;
}

std::unique_ptr<Step> make_flat_pool(Lowering& lowering, const Node& node, const ConvShape& shape) {
  return std::make_unique<FlatPool>(lowering, node, shape);
}

}  // namespace halfpixel::cpu
