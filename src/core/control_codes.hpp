#pragma once

#include <string>
#include <string_view>

namespace halfpixel {

// Escapes control codes and invalid UTF-8, as `quote` does. Line ends stay, and so do the letters of any script.
std::string without_control_codes(std::string_view message);

}  // namespace halfpixel
