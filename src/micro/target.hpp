#pragma once

#include <cstdint>
#include <string_view>

namespace halfpixel::micro {

// What the inner loops of integer products take at once. See kernels/columns.h.
struct Target {
  std::string_view name;
  std::string_view suffix;  // kernels/NAME + suffix + .h, where there is one, speeds up kernels/NAME.h.
  int64_t step;             // Weights of one channel.
  int64_t depth_multiple;
  int64_t pixels;
  int64_t panel;  // Channels of a dense layer.
  int64_t lanes;  // Channels of a depthwise layer.
  bool widens_columns;
  bool pairs_channels;     // See kernels/matrix_dsp.h.
  bool computes_sigmoids;  // An LSTM then needs no table.
  bool is_lean = false;    // Where a slower kernel needs less scratch space, it is taken.
};

inline constexpr Target kTargets[] = {
    {"portable", "", 4, 4, 2, 2, 4, false, false, false},
    {"cortex-m4", "_dsp", 4, 8, 2, 2, 4, true, true, false},
    {"cortex-m7", "_dsp", 4, 8, 2, 2, 4, true, true, false},
    {"cortex-m55", "_helium", 16, 16, 3, 4, 8, false, false, true},
};

}  // namespace halfpixel::micro
