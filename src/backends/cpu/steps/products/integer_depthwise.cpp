// A depthwise convolution of bytes. The rows under the kernel are interleaved, a word's worth at a time, so that one
// multiplication covers that many taps of a column. Where the words have room to spare, as four bytes have for a
// kernel of three, they take in the rows under the next row of output too, and serve both.
#include <array>

#include "backends/cpu/steps/products/product_step.hpp"
#include "core/memory.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

int64_t lines_of(const ConvShape& shape, const GemmKernel& kernel) {
  return ceil_div(shape.window_rows(), kernel.group);
}

int64_t rows_served(const ConvShape& shape, const GemmKernel& kernel) {
  const bool has_room = shape.down.kernel + shape.down.stride <= lines_of(shape, kernel) * kernel.group;
  return shape.down.dilation == 1 && shape.strips_read_by_rows() && has_room ? 2 : 1;
}

// As [row of output][group][part][line][column][channel][row of the line]. The first part is as much of a weight as its
// type holds.
Tensor pack(const Tensor& resident, const ProductLayer& layer, const GemmKernel& kernel) {
  const ConvShape& shape = layer.shape;
  const int64_t parts = layer.parts;
  const int64_t together = kDepthwiseVectors * kernel.lanes;
  const Shape extents = {rows_served(shape, kernel),
                         ceil_div(shape.channels, together),
                         parts,
                         lines_of(shape, kernel),
                         shape.across.kernel,
                         together,
                         kernel.group};
  const Shape strides = dense_strides(extents);
  Tensor packed(DType::kInt16, extents);
  for (int64_t row = 0; row < extents[0]; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(resident.data());
    for (int64_t c = 0; c < shape.channels; ++c) {
      int16_t* first =
          &packed.values<int16_t>()[row * strides[0] + c / together * strides[1] + c % together * strides[5]];
      for (int64_t y = row * shape.down.stride; y < row * shape.down.stride + shape.window_rows(); ++y) {
        int16_t* to = first + y / kernel.group * strides[3] + y % kernel.group;
        for (int64_t x = 0; x < shape.across.kernel; ++x, to += strides[4]) {
          const int32_t centred = (*from++ ^ layer.flip()) - layer.zero_points[c];
          to[0] = static_cast<int16_t>(parts == 2 ? first_part(centred) : centred);
          if (parts == 2) to[strides[2]] = static_cast<int16_t>(centred - to[0]);
        }
      }
    }
  }
  return kernel.weight_bits == 8 ? packed.cast(DType::kInt8) : packed;
}

// Few weights have a second part, so most groups can do without theirs.
std::vector<int32_t> count_words(const Tensor& packed) {
  const Shape& extents = packed.shape();
  const auto part_bytes = static_cast<int64_t>(packed.byte_size()) / product(extents, 0, 3);
  std::vector<int32_t> counts(extents[1], static_cast<int32_t>(extents[3] * extents[4]));
  for (int64_t group = 0; extents[2] == 2 && group < extents[1]; ++group) {
    const std::span second(packed.data() + (2 * group + 1) * part_bytes, part_bytes);
    if (std::ranges::any_of(second, [](std::byte weight) { return weight != std::byte{0}; })) counts[group] *= 2;
  }
  return counts;
}

struct PackedDepthwise {
  Tensor weights;
  std::vector<int32_t> words_needed;
  std::vector<int32_t> offsets;  // Of the words of one line.
};

class IntegerDepthwise final : public ProductStep {
 public:
  IntegerDepthwise(Lowering& lowering, const Node& node, const ConvShape& given, const ProductLayer& layer,
                   const GemmKernel& row, std::shared_ptr<const Requantizer> requantizer)
      : ProductStep(given, row, std::move(requantizer)),
        parts_(layer.parts),
        lines_(lines_of(shape, kernel)),
        rows_served_(rows_served(shape, kernel)),
        pixel_bytes_(shape.channels * kernel.word_bytes),
        line_bytes_(round_up(padded_length(shape.widest()) * pixel_bytes_, kAlignment) + kStagingSlack),
        words_(parts_ * lines_ * shape.across.kernel),
        offsets_at_(reserve_scratch(words_ * kFloatBytes)),
        blank_at_(reserve_scratch(padded_length(shape.widest()) * shape.channels)),
        staged_at_(reserve_scratch(lines_ * line_bytes_ + kMaxTilePixels * shape.across.stride * pixel_bytes_)),
        packed_(lowering.once(node, [&] { return prepare(lowering.weights, layer); })) {
    inputs = {lowering.read_unsigned(node.inputs[0])};
    inputs[0].is_by_rows = shape.strips_read_by_rows();
    weight_bytes = static_cast<int64_t>(packed_->weights.byte_size());
    cycles = static_cast<double>(shape.output_pixels() * ceil_div(shape.channels, kernel.lanes)) *
             static_cast<double>(words_ + 6);
    open_product_output(lowering, node);
  }

  void run(const Task& task) const override {
    const Constants known = constants(task);
    // A row of zero points stands for any that lies outside the image.
    std::fill(task.scratch + blank_at_, task.scratch + staged_at_, static_cast<std::byte>(known.zero_point));
    std::byte* staged = task.scratch + staged_at_;
    for (int64_t line = 0; line < lines_; ++line)
      pad(staged + line * line_bytes_, filled_cells(shape.widest()).begin * pixel_bytes_, known.zero_point);
    // Both parts of a weight meet the same input.
    auto* offsets = scratch_as<int32_t>(task, offsets_at_);
    list_offsets(packed_->offsets, parts_ * lines_, {.per_row = lines_, .line = line_bytes_, .row = 0}, offsets);
    IntegerDepthwiseArgs args{.input = staged,
                              .pixel_step = shape.across.stride * pixel_bytes_,
                              .words = words_,
                              .words_needed = packed_->words_needed.data(),
                              .offsets = offsets,
                              .neighbours = shape.across.stride == shape.across.dilation ? shape.across.kernel : 1};
    for (int64_t y = task.units.begin; y < task.units.end;) {
      const Strip at = shape.strip({y, y + (shape.is_line ? std::min(task.units.end - y, rows_together(task, y)) : 1)});
      const int64_t count = std::min({rows_served_, task.units.end - y, shape.down.output - at.row});
      stage(task, known.zero_point, at, count);
      for (int64_t row = 0; row < count; ++row, y += at.rows.size()) {
        args.weights = weights_ + row * (weight_bytes / 2);
        kernel.depthwise(args, integer_output(task, known, y, {0, at.across.output}, {0, shape.channels}, 0));
        finish(task, {y, y + at.rows.size()});
      }
    }
  }

 private:
  [[gnu::cold]] PackedDepthwise prepare(WeightCache& cache, const ProductLayer& layer) const {
    const std::string cache_key =
        "depthwise" + key_part({kernel.lanes, kernel.group, kernel.weight_bits, rows_served_, shape.down.stride}) +
        layer.cache_key();
    const Tensor weights =
        cache.derive(layer.weights, cache_key, [&](const Tensor& resident) { return pack(resident, layer, kernel); });
    PackedDepthwise packed{weights, count_words(weights), {}};
    for (int64_t x = 0; x < shape.across.kernel; ++x)
      packed.offsets.push_back(static_cast<int32_t>(x * shape.across.dilation * pixel_bytes_));
    return packed;
  }

  // For `count` rows of output from this one on. Spare places in a word repeat the last row, against weights of zero.
  void stage(const Task& task, int32_t zero_point, const Strip& at, int64_t count) const {
    const Interval columns = filled_cells(at.across);
    const int64_t first = first_input(at.across) * shape.channels;
    const int64_t frame_taps = (count - 1) * shape.down.stride + shape.down.kernel;
    std::byte* to = task.scratch + staged_at_;
    for (int64_t line = 0, frame = 0, tap = 0; line < lines_; ++line, to += line_bytes_) {
      std::array<const uint8_t*, kMaxPlanesInWord> rows;
      for (int64_t i = 0; i < kernel.group; ++i) {
        const int64_t row = shape.input_row(at, frame, shape.down.source(at.row, tap));
        rows[i] = row >= 0 ? task.inputs[0].byte_row(row) + first : scratch_as<uint8_t>(task, blank_at_);
        if (tap + 1 < frame_taps) {
          ++tap;
        } else if (frame + 1 < shape.deep.kernel) {
          ++frame;
          tap = 0;
        }
      }
      kernel.interleave(rows.data(), columns.size() * shape.channels, to + columns.begin * pixel_bytes_);
      pad(to + columns.end * pixel_bytes_, (padded_length(at.across) - columns.end) * pixel_bytes_, zero_point);
      // Each stretch of a line has padding of its own.
      if (shape.is_line) pad(to, columns.begin * pixel_bytes_, zero_point);
    }
  }

  int64_t parts_;
  int64_t lines_;
  int64_t rows_served_;
  int64_t pixel_bytes_;
  int64_t line_bytes_;
  int64_t words_;
  // Places in the scratch memory, in this order.
  int64_t offsets_at_;
  int64_t blank_at_;
  int64_t staged_at_;
  std::shared_ptr<const PackedDepthwise> packed_;
  const std::byte* weights_ = packed_->weights.data();
};

}  // namespace

std::unique_ptr<Step> make_integer_depthwise(Lowering& lowering, const Node& node, const ConvShape& shape,
                                             const ProductLayer& layer, const GemmKernel& kernel,
                                             std::shared_ptr<const Requantizer> requantizer) {
  return std::make_unique<IntegerDepthwise>(lowering, node, shape, layer, kernel, std::move(requantizer));
}

}  // namespace halfpixel::cpu
