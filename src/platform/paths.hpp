// Paths as text, which in this library is UTF-8. On Windows, std::filesystem takes plain text as the user's code page
// or, with MinGW 12, as Latin-1. Elsewhere a path is bytes, and these change nothing.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace halfpixel::platform {

// On Windows, what is not valid Unicode becomes U+FFFD.
std::filesystem::path to_path(std::string_view text);
std::string to_text(const std::filesystem::path& path);

// Absolute, and with every link followed. MinGW's std::filesystem::canonical sees no links.
std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& failure);
// Empty if the environment has no such variable.
std::filesystem::path path_in_environment(const char* variable);

}  // namespace halfpixel::platform
