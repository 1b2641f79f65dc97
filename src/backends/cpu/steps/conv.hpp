// The ways of computing a convolution over two spatial axes with constant weights.
#pragma once

#include <memory>

#include "backends/cpu/steps/fused_step.hpp"

namespace halfpixel::cpu {

// A MatMul by a constant is one too: a single tap, on an image whose rows are the matrix's.
struct ConvShape {
  int64_t images = 1;
  WindowAxis down;
  WindowAxis across;
  int64_t channels = 0;
  int64_t outputs = 0;
  int64_t groups = 1;

  int64_t taps() const { return down.kernel * across.kernel; }
  int64_t output_pixels() const { return images * down.output * across.output; }
};

struct ConvOperands {
  ValueId x;
  Tensor weights;
  Tensor bias;                        // One for each output.
  bool outputs_vary_fastest = false;  // The weights are [depth, outputs] rather than [outputs, depth].
};

// Each of these has its own inputs, and is ready for fuse().
std::unique_ptr<FusedStep> make_dense_conv(Lowering& lowering, const ConvShape& shape, const ConvOperands& operands);
std::unique_ptr<FusedStep> make_depthwise_conv(Lowering& lowering, const ConvShape& shape,
                                               const ConvOperands& operands);
std::unique_ptr<FusedStep> make_winograd_conv(Lowering& lowering, const ConvShape& shape, const ConvOperands& operands);

bool winograd_pays(const Machine& machine, const ConvShape& shape);

// The rows under output row `row`, into `pointers`, which has room for the kernel or the image, whichever is shorter.
inline WindowRows window_rows(const View& input, const WindowAxis& down, const WindowAxis& across, int64_t row,
                              Interval taps, const float** pointers) {
  const int64_t top = row / down.output * down.input;
  for (int64_t k = taps.begin; k < taps.end; ++k)
    pointers[k - taps.begin] = input.row(top + down.source(row % down.output, k));
  return {pointers, taps.size(), input.stride, across};
}

}  // namespace halfpixel::cpu
