#pragma once

#include <string_view>

namespace halfpixel::qnn {

// QNN's CPU library, or the Hexagon tensor processor (HTP) of one chip.
struct Device {
  enum class Floats { kFloat32, kFloat16, kNone };

  std::string_view name;
  int soc_model = 0;  // QNN's number for the chip. With 0 it uses the chip that it is running on.
  Floats floats = Floats::kFloat16;

  bool is_htp() const { return name != "cpu"; }
  std::string_view library() const { return is_htp() ? "libQnnHtp.so" : "libQnnCpu.so"; }
};

// "cpu", "htp" or a chip, in either case. Throws Error, with the choices.
Device find_device(std::string_view name);

}  // namespace halfpixel::qnn
