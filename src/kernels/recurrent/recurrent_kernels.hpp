// The entries of RecurrentKernels that are not defined beside it.
#pragma once

#include "kernels/recurrent/recurrent.hpp"
#include "kernels/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

RecurrentKernels::RowKernel row_kernel(const GemmKernel& row);
void dequantize_sums(const DequantizeSumsArgs& args, float* sums, int64_t count);
void pack_multiplier(HpMultiplier multiplier, int32_t* to);
void integer_lstm(const IntegerCellArgs& args);
void requantize_sums(const int32_t* sums, const int32_t* multiplier, Narrowing narrowing, uint8_t* to, int64_t count);
void svdf(const SvdfArgs& args, const int32_t* x, int16_t* state, uint8_t* y);

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
