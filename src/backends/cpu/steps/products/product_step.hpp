#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>

#include "backends/cpu/steps/products/conv.hpp"
#include "backends/cpu/steps/products/requantizer.hpp"

namespace halfpixel::cpu {

// What the steps that run a row of the table of GEMM kernels share: scratch memory, padding, and the way from sums of
// integers to results, whose zero point and scale the model may compute.
class ProductStep : public FusedStep {
 protected:
  // `requantizer` is null for sums of floats.
  ProductStep(const ConvShape& given, const GemmKernel& row, std::shared_ptr<const Requantizer> requantizer)
      : FusedStep(row.sum_bytes == 2 ? FloatFormat::half() : FloatFormat()),
        shape(given),
        kernel(row),
        requantizer_(std::move(requantizer)) {}

  // For weights that are fed: the port on what pack_fed_weights() makes, and where in it their sums lie.
  void open_fed_weights(const Port& port, int64_t sums_at);
  const std::byte* fed_weights(const Task& task) const { return task.inputs[fed_input_].data; }
  // In place of open_output().
  void open_product_output(Lowering& lowering, const Node& node);
  Interval own_rows_needed(Interval rows) const final { return shape.is_pointwise() ? rows : shape.rows_needed(rows); }

  // Gives its place.
  int64_t reserve_scratch(int64_t bytes);
  template <class T>
  static T* scratch_as(const Task& task, int64_t place) {
    return reinterpret_cast<T*>(task.scratch + place);
  }

  // Staged lines come `per_row` to a row, `line` apart, and the window's rows are `row` apart.
  struct LineSteps {
    int64_t per_row;
    int64_t line;
    int64_t row;
  };
  // Repeats the offsets of one line's words for each line. They depend on the input's width, so each task lists them.
  static void list_offsets(std::span<const int32_t> within, int64_t lines, LineSteps steps, int32_t* to,
                           int64_t first = 0);
  // Fills staged memory with what stands for zero.
  void pad(std::byte* to, int64_t bytes, int32_t zero_point) const {
    const int32_t element = zero_point - kernel.input_offset;
    if (bytes == 0) return;
    if (element != 0 && kernel.input_bytes == 2) {
      std::fill_n(reinterpret_cast<int16_t*>(to), bytes / 2, static_cast<int16_t>(element));
    } else {
      std::memset(to, element, bytes);
    }
  }

  // What holds throughout one task.
  struct Constants {
    int32_t zero_point = 0;  // The input's, as a byte.
    float scale = 1;
    const int32_t* bias = nullptr;
  };
  Constants constants(const Task& task) const;

  bool has_integer_sums() const { return requantizer_ != nullptr; }
  int32_t zero_point_shift() const { return has_integer_sums() ? requantizer_->zero_point_shift() : 0; }
  const int32_t* pixel_terms(const std::byte* input, int64_t pixels, int32_t* to) const;
  // Some channels of some pixels, which are counted from the start of a row. The first channel has this slot.
  ProductOutput integer_output(const Task& task, const Constants& known, int64_t row, Interval pixels,
                               Interval channels, int64_t slot) const {
    const View& out = task.outputs[0];
    const int64_t first = out.position(row) * out.width + pixels.begin;
    ProductOutput result = requantizer_->scaling().output(out.data, out.stride, {first, first + pixels.size()},
                                                          channels, known.bias, slot);
    result.input_scale = known.scale;
    return result;
  }

  const ConvShape shape;
  const GemmKernel& kernel;

 private:
  std::shared_ptr<const Requantizer> requantizer_;
  decltype(ByteKernels::sum_channels) sum_channels_ = nullptr;
  // Each is 0 unless the model computes it.
  size_t zero_point_input_ = 0;
  size_t scale_input_ = 0;
  size_t fed_input_ = 0;
  int64_t fed_sums_at_ = 0;
  int64_t bias_at_ = 0;
};

}  // namespace halfpixel::cpu
