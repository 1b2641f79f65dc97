// Pixels to tensor on every instruction set, against the colours' definitions and the reference's Resize.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "kernels/machine.hpp"
#include "ops/resize.hpp"
#include "support/environment.hpp"
#include "support/guarded_memory.hpp"
#include "support/random_graph.hpp"
#include "vision/pixels.hpp"

namespace halfpixel::test {
namespace {

using enum PixelFormat;
using Color = std::array<double, 3>;

// Random bytes that end where readable memory does.
class LastBytes {
 public:
  LastBytes(RandomGraph& g, int64_t count) : memory_(guarded_memory(count)) {
    data = reinterpret_cast<uint8_t*>(memory_.get());
    for (int64_t i = 0; i < count; ++i) data[i] = static_cast<uint8_t>(g.between(0, 255));
  }

  uint8_t* data;

 private:
  std::shared_ptr<std::byte> memory_;
};

template <class Check>
void on_each_machine(const Check& check) {
  for (const cpu::Machine& machine : cpu::available_machines()) {
    SCOPED_TRACE(machine.name);
    set_variable("HALFPIXEL_ISA", std::string(machine.name));
    check();
  }
  set_variable("HALFPIXEL_ISA", "");
}

Tensor converted(const ImageView& image, const ImageLayout& layout, const Preprocessing& how = {}) {
  Tensor out(layout.type.dtype, layout.type.shape);
  write_image(image, layout, how, out);
  return out;
}

ImageLayout rgb_floats(int64_t width, int64_t height) {
  return {{DType::kFloat32, {height, width, 3}}, {width, height}};
}

// BT.601 and BT.709 define luma and chroma from the colours. This solves their three equations one after another.
Color from_yuv(YuvColors colors, double y, double u, double v) {
  const bool is_601 = colors == YuvColors::kBt601Limited || colors == YuvColors::kBt601Full;
  const bool is_full = colors == YuvColors::kBt601Full || colors == YuvColors::kBt709Full;
  const double luma = is_full ? y / 255 : (y - 16) / 219;
  const double red = luma + (v - 128) / (is_full ? 255 : 224) * (is_601 ? 1.402 : 1.5748);
  const double blue = luma + (u - 128) / (is_full ? 255 : 224) * (is_601 ? 1.772 : 1.8556);
  const double green =
      is_601 ? (luma - 0.299 * red - 0.114 * blue) / 0.587 : (luma - 0.2126 * red - 0.0722 * blue) / 0.7152;
  return {255 * red, 255 * green, 255 * blue};
}

TEST(ImageWriter, YuvFollowsTheStandardsAndResizesAsItsRgbForm) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph g(seed);
    const int64_t width = g.between(1, 150);
    const int64_t height = g.between(1, 9);
    const int64_t stride = width + g.pick<int64_t>({0, 0, 1, 13});
    const bool is_apart = g.one_in(2);
    const int64_t chroma_stride = is_apart ? round_up(width, 2) + g.between(0, 5) : round_up(stride, 2);
    const int64_t chroma_bytes = (height - 1) / 2 * chroma_stride + round_up(width, 2);
    const LastBytes luma(g, is_apart ? (height - 1) * stride + width : height * stride + chroma_bytes);
    const LastBytes apart(g, chroma_bytes);
    const uint8_t* chroma = is_apart ? apart.data : luma.data + height * stride;
    const ImageView image = {.pixels = luma.data,
                             .width = static_cast<int>(width),
                             .height = static_cast<int>(height),
                             .stride = static_cast<size_t>(stride == width ? 0 : stride),
                             .format = g.pick({kNv12, kNv21}),
                             .chroma = is_apart ? chroma : nullptr,
                             .chroma_stride = static_cast<size_t>(is_apart ? chroma_stride : 0),
                             .colors = static_cast<YuvColors>(g.between(0, 3))};
    const ImageLayout smaller = rgb_floats(g.between(1, 60), g.between(1, 12));
    const Preprocessing how = {.antialias = g.one_in(2)};
    on_each_machine([&] {
      const Tensor full = converted(image, rgb_floats(width, height));
      for (int64_t i = 0; i < width * height; ++i) {
        const uint8_t* pair = chroma + i / width / 2 * chroma_stride + i % width / 2 * 2;
        const int u = image.format == kNv12 ? 0 : 1;
        const uint8_t brightness = luma.data[i / width * stride + i % width];
        const Color color = from_yuv(image.colors, brightness, pair[u], pair[1 - u]);
        for (int c = 0; c < 3; ++c) ASSERT_NEAR(read_real(full, 3 * i + c), std::clamp(color[c], 0.0, 255.0), 0.501);
      }
      const Tensor bytes = full.cast(DType::kUint8);
      const Tensor expected = converted({bytes.values<uint8_t>().data(), image.width, image.height}, smaller, how);
      const Tensor actual = converted(image, smaller, how);
      for (int64_t i = 0; i < actual.shape().element_count(); ++i)
        ASSERT_NEAR(read_real(actual, i), read_real(expected, i), 1e-3);
    });
  }
}

// As [height, width, 3].
Tensor resized_by_reference(const ImageView& image, int64_t pixel_bytes, const ImageSize& size, bool antialias) {
  Tensor rgb(DType::kFloat32, {image.height, image.width, 3});
  for (int64_t i = 0; i < rgb.shape().element_count(); ++i) {
    const int64_t c = image.format == kGrey ? 0 : image.format == kBgr || image.format == kBgra ? 2 - i % 3 : i % 3;
    const int64_t pixel = i / 3 / image.width * image.stride + i / 3 % image.width * pixel_bytes;
    write_real(rgb, i, image.pixels[pixel + c]);
  }
  const Resize op = {
      .axes = {0, 1}, .filter = Resize::Filter::kLinear, .edge = Resize::Edge::kExclude, .antialias = antialias};
  const Tensor sizes = list_tensor({size.height, size.width});
  const TensorType types[] = {type_of(rgb), type_of(sizes)};
  const Operand operands[] = {{&types[0], &rgb}, {}, {&types[1], &sizes}};
  Tensor out(DType::kFloat32, {size.height, size.width, 3});
  op.evaluate(Operands(operands), out);
  return out;
}

void expect_image(const Tensor& actual, const Tensor& resized, const ImagePlacement& at, const ImageLayout& layout,
                  const Preprocessing& how) {
  const auto [width, height] = layout.size;
  const DType dtype = layout.type.dtype;
  for (int64_t i = 0; i < width * height; ++i) {
    const int64_t x = i % width - at.left;
    const int64_t y = i / width - at.top;
    const bool is_inside = x >= 0 && y >= 0 && x < at.size.width && y < at.size.height;
    Color color = {how.border, how.border, how.border};
    for (int c = 0; is_inside && c < 3; ++c) color[c] = read_real(resized, (y * at.size.width + x) * 3 + c);
    for (int64_t c = 0; c < layout.channels; ++c) {
      const double pixel = layout.channels == 1 ? 0.299 * color[0] + 0.587 * color[1] + 0.114 * color[2]
                                                : color[how.normalization.bgr ? 2 - c : c];
      double value = (pixel - how.normalization.mean[c]) / how.normalization.stddev[c];
      if (is_integer(dtype)) value = value / layout.scale + layout.zero_point;
      if (is_byte(dtype)) value = dtype == DType::kInt8 ? std::clamp(value, -128., 127.) : std::clamp(value, 0., 255.);
      ASSERT_NEAR(read_real(actual, layout.channels_first ? c * width * height + i : i * layout.channels + c), value,
                  is_integer(dtype) ? 0.501 : 2e-5);
    }
  }
}

TEST(ImageWriter, AnyFormatSizeAndInput) {
  for (uint64_t seed = 1; seed <= 120; ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph g(seed);
    const PixelFormat format = g.pick({kRgb, kBgr, kRgba, kBgra, kGrey});
    const int64_t pixel_bytes = format == kGrey ? 1 : format == kRgb || format == kBgr ? 3 : 4;
    const auto width = static_cast<int>(g.between(1, g.pick({6, 40, 200})));
    const auto height = static_cast<int>(g.between(1, 24));
    const int64_t stride = width * pixel_bytes + g.between(0, 7);
    const LastBytes bytes(g, (height - 1) * stride + width * pixel_bytes);
    const ImageView image = {bytes.data, width, height, static_cast<size_t>(stride), format};

    ImageLayout layout = {.type = {},
                          .size = {g.between(1, 40), g.between(1, 10)},
                          .channels = g.pick({1, 3, 3}),
                          .channels_first = g.one_in(2),
                          .scale = 0.015F,
                          .zero_point = static_cast<int32_t>(g.between(0, 100))};
    layout.type = {g.pick({DType::kFloat32, DType::kFloat32, DType::kUint8, DType::kInt8, DType::kInt16}),
                   {layout.size.width * layout.size.height * layout.channels}};
    const Preprocessing how = {.fit = g.pick({Preprocessing::Fit::kStretch, Preprocessing::Fit::kLetterbox}),
                               .border = 114,
                               .antialias = g.one_in(2),
                               .normalization = {{104, 117, 123}, {57, 58, 59}, g.one_in(2)}};
    Tensor resized;
    on_each_machine([&] {
      Tensor actual(layout.type.dtype, layout.type.shape);
      const ImagePlacement at = write_image(image, layout, how, actual);
      if (!resized) resized = resized_by_reference(image, pixel_bytes, at.size, how.antialias);
      expect_image(actual, resized, at, layout, how);
    });
  }
}

TEST(ImageWriter, FollowsChangesOfFrame) {
  RandomGraph g(1);
  const LastBytes bytes(g, 4000);
  const ImageLayout layout = rgb_floats(8, 8);
  const Preprocessing how = {.fit = Preprocessing::Fit::kLetterbox};
  ImageWriter writer(layout, how);
  Tensor actual(layout.type.dtype, layout.type.shape);
  for (const ImageView& image :
       std::initializer_list<ImageView>{{bytes.data, 20, 10},
                                        {bytes.data + 1, 20, 10, 70},
                                        {bytes.data, 10, 20},
                                        {bytes.data, 10, 20, 0, kBgr},
                                        {bytes.data, 10, 2, 0, kNv12},
                                        {bytes.data + 9, 10, 2, 0, kNv12, nullptr, 0, YuvColors::kBt709Full}}) {
    writer.write(image, actual);
    const Tensor expected = converted(image, layout, how);
    EXPECT_TRUE(std::ranges::equal(actual.values<float>(), expected.values<float>()));
  }
}

TEST(ImageWriter, RefusesChromaRowsThatOverlap) {
  const uint8_t bytes[32] = {};
  EXPECT_THROW(converted({bytes, 3, 2, 0, kNv12, nullptr, /*chroma_stride=*/3}, rgb_floats(2, 2)), Error);
}

}  // namespace
}  // namespace halfpixel::test
