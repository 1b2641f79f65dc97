#include "platform/linux/system_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "platform/file.hpp"

namespace halfpixel::platform {

std::string read_text(const std::string& path) {
  std::string text;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return text;
  const File closer(descriptor);
  // These files do not know their size.
  char part[4096];
  for (ssize_t count = 0; (count = read(descriptor, part, sizeof part)) > 0;) text.append(part, count);
  return text;
}

std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view before = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(before.size() + 1, text.size()));
  return before;
}

std::optional<int64_t> number_in(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    const std::string_view line = take_until('\n', text);
    if (!line.starts_with(key)) continue;
    const std::string digits(line.substr(key.size()));
    char* end = nullptr;
    const int64_t number = std::strtoll(digits.c_str(), &end, 0);
    return end != digits.c_str() ? std::optional(number) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace halfpixel::platform
