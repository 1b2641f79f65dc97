// How a step holds its floats: as float32, or under relaxed precision as float16.
//
// Two float16 channels share a cell of 32 bits. Buffers, ports and kernels count cells, so all that only finds or moves
// channels is the same for both formats, and float16 is a second table of kernels with another arithmetic. Its pixels
// are padded to whole vectors, and every step writes the padding. So no lane ever holds garbage, and an overflow is
// always a real one.
#pragma once

#include <string_view>

#include "core/integers.hpp"
#include "kernels/machine.hpp"
#include "ops/op.hpp"

namespace halfpixel::cpu {

inline constexpr int64_t kHalfLanes = 8;
inline constexpr float kLargestHalf = 65504;

class FloatFormat {
 public:
  FloatFormat() = default;
  static FloatFormat half() { return FloatFormat(2); }

  bool is_half() const { return channels_in_cell_ == 2; }
  int64_t channels_in_cell() const { return channels_in_cell_; }
  int64_t cells(int64_t channels) const { return is_half() ? (channels + kHalfLanes - 1) / kHalfLanes * 4 : channels; }
  // Whether a port may start at this channel, as these must.
  bool can_start_at(int64_t channel) const { return !is_half() || channel % kHalfLanes == 0; }
  Interval cells(Interval channels) const { return {cells(channels.begin), cells(channels.end)}; }
  // With cells on its last axis.
  Shape cells(Shape shape) const;

  const Kernels& kernels(const Machine& machine) const { return is_half() ? *machine.half_kernels : *machine.kernels; }
  const Kernels& kernels_for(const Machine& machine, int64_t channels) const {
    return is_half() ? *machine.half_kernels : machine.kernels_for(channels);
  }

  // A clamp's bounds may be beyond the format's numbers. The rest of the activation must fit.
  Unary convert(Unary activation) const;
  // Constants of float32 as cells, padded with zeros. They must fit.
  Tensor convert(const Tensor& floats) const;

 private:
  explicit FloatFormat(int64_t channels_in_cell) : channels_in_cell_(channels_in_cell) {}

  int64_t channels_in_cell_ = 1;
};

// Whether every one is finite in float16.
bool fits_in_half(std::span<const float> values);

// Lives while a step computes in float16. Arithmetic raises the processor's flags at no cost, so they tell afterwards
// whether any value overflowed, even one that a later clamp hid, or whether a float32 input was not finite.
class OverflowWatch {
 public:
  OverflowWatch();
  // Throws Float16Overflow.
  void check(std::string_view node) const;
};

}  // namespace halfpixel::cpu
