// The half of the GEMM driver that brings a block's input to the kernel.
//
// There is no im2col: the kernel is given the offset of each word from its pixel. A single tap needs no padding, so it
// reads the input in place, if the kernel takes its elements as they are. Otherwise a block's input is staged: copied,
// converted, and padded. The copy is cheap beside the products.
#pragma once

#include <memory>

#include "backends/cpu/steps/products/packed_gemm.hpp"
#include "backends/cpu/steps/products/product_step.hpp"

namespace halfpixel::cpu {

// Whole rows of the output's buffer, or some columns of one row.
struct Block {
  Interval rows;
  Interval columns;

  Interval pixels() const { return {columns.begin, columns.begin + rows.size() * columns.size()}; }
};

class GemmInput : public ProductStep {
 protected:
  GemmInput(const ConvShape& given, std::shared_ptr<const PackedGemm> gemm,
            std::shared_ptr<const Requantizer> requantizer)
      : ProductStep(given, gemm->layout.kernel(), std::move(requantizer)), packed(std::move(gemm)) {}

  // The constructor of the step calls these in order, once it knows each size of its blocks.
  void open_input(Lowering& lowering, ValueId x);
  void set_block_columns(int64_t columns) { staged_width_ = (columns - 1) * shape.across.stride + shape.across.span(); }
  void reserve_for_blocks(int64_t rows, int64_t columns);

  // Once for each task.
  void list_all_offsets(const Task& task) const;
  // How many rows of output from y on one block may have.
  int64_t input_rows_together(const Task& task, int64_t y) const;
  // All that the kernel needs but the weights.
  GemmArgs locate_input(const Task& task, const Constants& known, const Block& block) const;
  // What the block that starts at this pixel will read, if that is one run of memory.
  Prefetch input_of_block(const Task& task, int64_t y, int64_t x) const;
  // Of one frame.
  int64_t staged_row_bytes() const { return packed->lines.per_row * staged_width_ * pixel_bytes(); }

  const std::shared_ptr<const PackedGemm> packed;
  const bool is_pointwise = shape.is_pointwise();

 private:
  int64_t pixel_bytes() const { return packed->lines.pixel_elements * kernel.input_bytes; }
  int64_t lines() const { return shape.down.kernel * packed->lines.per_row; }
  bool lists_offsets() const { return packed->layout.steps() > std::ssize(packed->offsets); }
  LineSteps line_step() const {
    const int64_t line = staged_width_ * packed->lines.pixel_elements;
    return {packed->lines.per_row, line, shape.down.dilation * packed->lines.per_row * line};
  }
  int64_t input_row(int64_t y) const {
    const Strip at = shape.strip({y, y + 1});
    return shape.input_row(at, 0, shape.down.source(at.row, 0));
  }
  const std::byte* input_at(const View& input, int64_t y, int64_t x) const {
    return input.data + (input.position(y) * input.width + x) * stride_of(input) * source_bytes_;
  }
  // In the source's elements.
  int64_t stride_of(const View& input) const { return inputs[0].is_half ? 2 * input.stride : input.stride; }
  void stage_planes(const View& input, int64_t row, Interval columns, int64_t line, std::byte* to) const;
  void stage_row(const View& input, int64_t row, int64_t left, int32_t zero_point, std::byte* to) const;
  void stage(const View& input, const Block& block, int32_t zero_point, std::byte* to) const;
  void stage_stretch(const View& input, Interval rows, int32_t zero_point, std::byte* to) const;

  bool is_staged_ = false;
  int64_t source_bytes_ = 0;
  int64_t staged_width_ = 1;  // In pixels.
  int64_t staged_rows_ = 1;   // For each frame under the window.
  // Places in the scratch memory.
  int64_t offsets_at_ = 0;
  int64_t terms_at_ = 0;
  int64_t staged_at_ = 0;
};

}  // namespace halfpixel::cpu
