/* A table of 65,536 integers, in far less flash. Each run of 256 is stored as a straight line and what each entry adds
 * to that, in as few bits as the run needs. Nothing is lost. */
#ifndef HALFPIXEL_MICRO_PACKED_TABLE_H
#define HALFPIXEL_MICRO_PACKED_TABLE_H

#include "micro/kernels/rows.h"

struct HpPackedTable {
  const int32_t* runs; /* Three words each: its start; its rise; and its place in `bits` << 8 | the bits of an entry. */
  const int32_t* bits; /* From the lowest of each word up, with a word to spare. */
};

static inline HP_ALWAYS_INLINE int32_t hp_entry(struct HpPackedTable table, int32_t index) {
  const int32_t* const run = table.runs + 3 * (index >> 8);
  const int32_t along = index & 255, width = run[2] & 255;
  uint32_t value = (uint32_t)run[0] + (uint32_t)(run[1] * along >> 8);
#if defined(HP_HAS_DSP) && defined(__ARM_FEATURE_UNALIGNED)
  if (width <= 25) { /* It lies within the word that begins at its first byte. */
    const int32_t bit = along * width;
    const uint8_t* const first = (const uint8_t*)(table.bits + (run[2] >> 8)) + (bit >> 3);
    return (int32_t)(value + ((uint32_t)*(const HpUnalignedWord*)first >> (bit & 7) & ~(UINT32_MAX << width)));
  }
#endif
  if (width > 0) {
    const int32_t* const words = table.bits + (run[2] >> 8) + (along * width >> 5);
    const int32_t shift = along * width & 31;
    const uint32_t field = (uint32_t)words[0] >> shift | (uint32_t)words[1] << 1 << (31 - shift);
    value += field & UINT32_MAX >> (32 - width);
  }
  return (int32_t)value;
}

#endif
