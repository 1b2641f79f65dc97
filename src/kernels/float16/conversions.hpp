// Between float32 and float16.
#pragma once

#include "kernels/arithmetic.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

// These two are exact in what they read, but for the second's padding. The first pads with zeros to a whole vector. It
// raises the processor's flag for an overflow, or that for an invalid operation, unless every result is finite.
void narrow_run(const float* from, int64_t count, void* to);
void widen_run(const float* from, int64_t count, float* to);

// As Kernels::Conversion.
void narrow(Pixels input, int64_t pixels, int64_t channels, float* to, int64_t stride);
void widen(Pixels input, int64_t pixels, int64_t channels, float* to, int64_t stride);

// Any function that has a kernel for float32.
void map_as_float32(const Unary& op, Pixels input, const Output& out);

extern const GemmKernel kFloat16, kFloat16FromFloat32;

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
