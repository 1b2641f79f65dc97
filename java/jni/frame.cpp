#include "frame.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace halfpixel::jni {
namespace {

// The places in Frame.layout.
enum { kWidth, kHeight, kFormat, kColors, kQuarterTurns, kStride, kChromaStride, kChromaPixelStride };

// Pixel (x, y) is at first + x * across + y * down, so that turning a plane moves no pixel.
struct Plane {
  const uint8_t* first;
  ptrdiff_t width;
  ptrdiff_t height;
  ptrdiff_t across;
  ptrdiff_t down;
};

// Clockwise: the bottom left corner becomes the top left.
Plane turned(Plane plane, int quarter_turns) {
  for (int i = 0; i < quarter_turns; ++i) {
    plane = {plane.first + (plane.height - 1) * plane.down, plane.height, plane.width, -plane.down, plane.across};
  }
  return plane;
}

// Copies `Bytes` of each pixel to rows with no gaps, whose pixels are `Step` apart. It goes in narrow strips, since a
// turned plane's rows are read from columns, whose cache lines should last until the next row.
template <size_t Bytes, size_t Step = Bytes>
void copy(const Plane plane, uint8_t* to) {
  constexpr ptrdiff_t kStrip = 64;
  for (ptrdiff_t left = 0; left < plane.width; left += kStrip) {
    const ptrdiff_t right = std::min(left + kStrip, plane.width);
    for (ptrdiff_t y = 0; y < plane.height; ++y) {
      const uint8_t* from = plane.first + y * plane.down;
      uint8_t* row = to + y * plane.width * Step;
      for (ptrdiff_t x = left; x < right; ++x) std::memcpy(row + x * Step, from + x * plane.across, Bytes);
    }
  }
}

std::vector<uint8_t> packed(const Plane& plane, int pixel_bytes) {
  std::vector<uint8_t> pixels(plane.width * plane.height * pixel_bytes);
  switch (pixel_bytes) {
    case 1: copy<1>(plane, pixels.data()); break;
    case 3: copy<3>(plane, pixels.data()); break;
    default: copy<4>(plane, pixels.data());
  }
  return pixels;
}

std::vector<uint8_t> interleaved(const Plane& u, const Plane& v) {
  std::vector<uint8_t> pairs(u.width * u.height * 2);
  copy<1, 2>(u, pairs.data());
  copy<1, 2>(v, pairs.data() + 1);
  return pairs;
}

int pixel_bytes(int format) {
  if (format == HALFPIXEL_RGB || format == HALFPIXEL_BGR) return 3;
  return format == HALFPIXEL_RGBA || format == HALFPIXEL_BGRA ? 4 : 1;
}

}  // namespace

Frame::Frame(JNIEnv* env, jobjectArray planes, jintArray layout) {
  const std::vector<jint> given = integers(env, layout);
  const int turns = given[kQuarterTurns];
  const int bytes = pixel_bytes(given[kFormat]);
  const Plane stored = {buffer_at(env, planes, 0).data(), given[kWidth], given[kHeight], bytes, given[kStride]};
  const Plane upright = turned(stored, turns);
  image_.struct_size = sizeof image_;
  image_.width = static_cast<int32_t>(upright.width);
  image_.height = static_cast<int32_t>(upright.height);
  image_.format = given[kFormat];
  image_.colors = given[kColors];
  if (turns == 0) {
    image_.pixels = stored.first;
    image_.stride = stored.down;
  } else {
    pixels_ = packed(upright, bytes);
    image_.pixels = pixels_.data();
  }
  if (image_.format != HALFPIXEL_NV12) return;

  const auto chroma = [&](jsize index) {
    const Plane half = {buffer_at(env, planes, index).data(), (stored.width + 1) / 2, (stored.height + 1) / 2,
                        given[kChromaPixelStride], given[kChromaStride]};
    return turned(half, turns);
  };
  const Plane u = chroma(1);
  const Plane v = chroma(2);
  // Most cameras' U and V planes are two views of one plane of pairs.
  const bool is_paired = turns == 0 && u.across == 2 && u.down >= 2 * u.width;
  image_.chroma_stride = u.down;
  if (is_paired && u.first + 1 == v.first) {
    image_.chroma = u.first;
  } else if (is_paired && v.first + 1 == u.first) {
    image_.chroma = v.first;
    image_.format = HALFPIXEL_NV21;
  } else {
    chroma_ = interleaved(u, v);
    image_.chroma = chroma_.data();
    image_.chroma_stride = 2 * u.width;
  }
}

}  // namespace halfpixel::jni
