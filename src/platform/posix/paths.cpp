#include "platform/paths.hpp"

#include <cstdlib>

namespace halfpixel::platform {

std::filesystem::path to_path(std::string_view text) { return text; }

std::string to_text(const std::filesystem::path& path) { return path.native(); }

std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& failure) {
  return std::filesystem::canonical(path, failure);
}

std::filesystem::path path_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return to_path(value != nullptr ? value : "");
}

}  // namespace halfpixel::platform
