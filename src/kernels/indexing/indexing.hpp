// One function for each entry of IndexKernels.
#pragma once

#include "kernels/indexing/index_kernels.hpp"
#include "kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

void permute_bytes(const ByteRows& rows, const Permutation& how);
void permute_words(const ByteRows& rows, const Permutation& how);
void transpose_blocks(const ByteRows& rows, int64_t columns, int64_t column_step, int64_t element_bytes);
int64_t find_places(const PlaceArgs& args, int32_t* places);
void running_sum_floats(const ScanArgs& args);
void running_sum_int32(const ScanArgs& args);
void running_sum_int64(const ScanArgs& args);
void float_keys(const float* values, int64_t count, int32_t flip, int32_t* keys);
void group_maxima(const int32_t* keys, int64_t count, int64_t groups, int32_t* maxima);
int64_t keep_keys(const int32_t* keys, int64_t count, int32_t floor, int64_t enough, KeyList kept);
void rank_keys(const int32_t* keys, int64_t count, int32_t* ranks);
bool overlaps_any(std::span<const BoxGroup> betters, const Measured<float>& box, int32_t label,
                  const Suppression& rule);
void find_taps(const GridArgs& args, const PointTaps& taps);
void blend_taps(Pixels image, const float* zeros, const PointTaps& taps, const Output& out);
void pool_bin(const BinArgs& args, int64_t channels, float* out);
extern const IndexKernels kIndexKernels;

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
