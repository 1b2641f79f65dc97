// Prints the label, score and box of each object in a binary PPM photo.
// Usage: detect MODEL RECIPE PHOTO.ppm, as in: detect face_detection_short_range.tflite blazeface photo.ppm
#include <cstdio>
#include <fstream>
#include <halfpixel/halfpixel.hpp>
#include <iterator>

namespace {

// The next number of a PPM's header, past any comments; 0 if there is none.
int read_number(std::istream& file) {
  for (std::string comment; (file >> std::ws).peek() == '#';) std::getline(file, comment);
  int number = 0;
  file >> number;
  return number;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: detect MODEL RECIPE PHOTO.ppm\n", stderr);
    return 2;
  }
  std::ifstream file(argv[3], std::ios::binary);
  const bool is_ppm = file.get() == 'P' && file.get() == '6';
  const int width = read_number(file);
  const int height = read_number(file);
  const bool has_bytes = read_number(file) == 255 && file.ignore();
  const std::vector<uint8_t> pixels(std::istreambuf_iterator<char>(file), {});
  if (!is_ppm || !has_bytes || std::ssize(pixels) / 3 < int64_t{width} * height) {
    std::fprintf(stderr, "%s: cannot be read as an 8-bit binary PPM\n", argv[3]);
    return 1;
  }

  // As char8_t, which Windows too takes for UTF-8.
  const halfpixel::Model model = halfpixel::Model::load(reinterpret_cast<const char8_t*>(argv[1]));
  halfpixel::Detector detector(model, halfpixel::Recipe::builtin(argv[2]));
  // A camera's frame goes in the same way, as PixelFormat::kNv12 with its stride.
  for (const auto& [box, score, label] : detector.detect({.pixels = pixels.data(), .width = width, .height = height})) {
    std::printf("%s %.3f %.1f %.1f %.1f %.1f\n", label.c_str(), score, box[0], box[1], box[2], box[3]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
