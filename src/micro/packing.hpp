// Weights of int8 as the inner loops of kernels/products.h and kernels/matrix.h take them.
#pragma once

#include <functional>
#include <vector>

#include "micro/c_text.hpp"
#include "micro/target.hpp"

namespace halfpixel::micro {

// HpColumns, for columns of `length` bytes.
struct Columns {
  Columns(const Target& chosen, int64_t column_length);

  Fields fields() const { return Fields().set("pitch", pitch).set("depth", depth); }
  int64_t scratch_bytes(int64_t pixels) const;
  // Appends weight(channel, k) for so many channels.
  void pack(int64_t channels, const std::function<int64_t(int64_t, int64_t)>& weight, std::vector<int8_t>& to) const;

  const Target& target;
  int64_t length;
  int64_t pitch;
  int64_t depth;
};

inline constexpr int64_t kPanelChannels = 4;

// Appends weight(channel, k), for k below `length`, as kernels/panels.h has them.
void pack_panels(const Target& target, int64_t length, int64_t channels,
                 const std::function<int64_t(int64_t, int64_t)>& weight, std::vector<int8_t>& to);
// How far kernels/matrix.h reads past a vector of this length.
int64_t vector_overrun(const Target& target, int64_t length);

}  // namespace halfpixel::micro
