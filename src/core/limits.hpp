#pragma once

#include <cstdint>

namespace halfpixel {

// Every dimension, stride, dilation and padding fits in 31 bits, so the product of two never overflows.
inline constexpr int64_t kMaxExtent = INT32_MAX;
// No tensor has more elements than this, so indices into one fit in 32 bits.
inline constexpr int64_t kMaxElements = INT32_MAX;
// The length to which Resize may bring an axis. Its table takes far more memory than the axis does.
inline constexpr int64_t kMaxResizedLength = int64_t{1} << 24;
// The working memory of one compiled model.
inline constexpr int64_t kMaxArenaBytes = int64_t{16} << 30;
// What a model's constants may come to when they are computed ahead: this, and so much for each byte that it stores.
inline constexpr int64_t kFoldedBytes = int64_t{1} << 30;
inline constexpr int64_t kFoldedBytesPerStoredByte = 32;

}  // namespace halfpixel
