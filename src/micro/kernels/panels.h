/* How the weights lie for the product of a matrix with one vector of int8.
 *
 * A panel is four channels, whose weights come kHpStep of each at a time, made up with zeros. They lie channel by
 * channel, unless kHpPairsChannels is set, which matrix_dsp.h explains. */
#ifndef HALFPIXEL_MICRO_PANELS_H
#define HALFPIXEL_MICRO_PANELS_H

#include "micro/kernels/rows.h"

enum { kHpPanelChannels = 4 };

struct HpVector {
  const int8_t* values; /* They need no alignment. */
  int32_t length;
  int32_t correction; /* For matrix_dsp.h. */
};

/* Of the weights of so many channels, which fill whole panels. */
static inline int32_t hp_panel_bytes(int32_t length, int32_t channels) {
  return ((length + kHpStep - 1) & -kHpStep) * ((channels + kHpPanelChannels - 1) & -kHpPanelChannels);
}

/* From one step of a panel. */
static inline HP_ALWAYS_INLINE int32_t hp_panel_weight(const int8_t* step, int32_t channel, int32_t k) {
  if (!kHpPairsChannels) return step[channel * kHpStep + k];
  const int8_t* const pair = step + channel / 2 * 8 + k % 2 * 4 + k / 2 * 2;
  return channel % 2 == 0 ? (uint8_t)pair[0] - 128 : pair[1];
}

#endif
