#include "kernels/indexing/indexing.hpp"

namespace halfpixel::cpu::HWY_NAMESPACE {

const IndexKernels kIndexKernels = {
    .permute_bytes = permute_bytes,
    .permute_words = permute_words,
    .transpose = transpose_blocks,
    .find_places = find_places,
    .sum_floats = running_sum_floats,
    .sum_int32 = running_sum_int32,
    .sum_int64 = running_sum_int64,
    .float_keys = float_keys,
    .group_maxima = group_maxima,
    .keep_keys = keep_keys,
    .rank_keys = rank_keys,
    .overlaps_any = overlaps_any,
    .find_taps = find_taps,
    .blend_taps = blend_taps,
    .pool_bin = pool_bin,
};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
