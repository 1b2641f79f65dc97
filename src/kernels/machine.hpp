#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/products/gemm.hpp"

namespace halfpixel::cpu {

// What a graph is compiled for.
struct Machine {
  std::string_view name;
  const Kernels* kernels = nullptr;
  // The same or shorter vectors, for layers with too few channels to fill half of one.
  const Kernels* narrow_kernels = nullptr;
  int64_t cache_bytes = 0;                // A core's share of its second-level cache.
  uint32_t features = 0;                  // A set of Feature.
  const Kernels* half_kernels = nullptr;  // For float16, if the processor computes in it.

  bool has(uint32_t wanted) const { return (features & wanted) == wanted; }
  const Kernels& kernels_for(int64_t channels) const {
    return channels <= narrow_kernels->lanes ? *narrow_kernels : *kernels;
  }
  // The table that a row with one lane for each output is from.
  const Kernels& table_of(const GemmKernel& row) const {
    return row.lanes == kernels->lanes ? *kernels : *narrow_kernels;
  }
  ByteKernels byte_kernels() const { return kernels->bytes(has(kBytePermute)); }
};

// One for each instruction set that this processor has, the best first.
std::vector<Machine> available_machines();

// The best, or the one that the environment variable HALFPIXEL_ISA names. Throws Error if there is none.
Machine preferred_machine();

}  // namespace halfpixel::cpu
