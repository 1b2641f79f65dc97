// The kernels for float16. Most are those for float32, compiled again with the other arithmetic.
#include "kernels/float16/conversions.hpp"

namespace halfpixel::cpu {
namespace {

// The build renames Highway's namespace, so that no symbol is shared with the first table.
namespace here = N_NEON_HALF;

const GemmKernel* const kRows[] = {&here::kFloat16, &here::kFloat16FromFloat32, nullptr};

}  // namespace

extern const Kernels HALFPIXEL_KERNELS_TABLE = {
    .lanes = here::kLanes,
    .panel_vectors = here::kPanelVectors,
    .tap_channels = here::kTapVectors * here::kLanes,
    .depthwise = here::depthwise,
    .depthwise_pair = here::depthwise_pair,
    .winograd_forward = here::winograd_forward,
    .winograd_back = here::winograd_back,
    .max_pool = here::max_pool,
    .average_pool = here::average_pool,
    .unary = here::unary,
    .rough_unary = here::rough_unary,
    .binary = here::binary,
    .copy = here::copy,
    .sum_lines = here::sum_lines,
    .blend_rows = here::blend_rows,
    .resample = here::resample,
    .shuffle = here::shuffle,
    .narrow = here::narrow,
    .widen = here::widen,
    .gemm = kRows,
};

}  // namespace halfpixel::cpu
