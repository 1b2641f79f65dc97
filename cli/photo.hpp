#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "halfpixel/vision.hpp"

namespace halfpixel::cli {

// Upright, opaque, and 8 bits a channel.
struct Photo {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> rgba;

  ImageView view() const { return {rgba.data(), width, height, 0, PixelFormat::kRgba}; }
};

// Whether the bytes start like a file of a raster format.
bool is_photo(std::string_view bytes);
// Throws Error, without the path: the caller adds it.
Photo decode_photo(std::string_view bytes);

// Whether draw() can write a file of this name. The extension chooses the format.
bool can_draw_to(const std::filesystem::path& path);
inline constexpr std::string_view kDrawnExtensions = ".png, .jpg, .webp, .bmp or .tif";
// The content of that file: the photo, with labelled boxes.
std::string draw(const Photo& photo, std::span<const Detection> detections, const std::filesystem::path& path);

}  // namespace halfpixel::cli
