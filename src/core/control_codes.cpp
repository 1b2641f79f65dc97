#include "core/control_codes.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace halfpixel {

std::string without_control_codes(std::string_view message) {
  const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
  std::string result;
  while (!message.empty()) {
    const std::string_view::iterator start = std::ranges::find_if_not(message, is_plain);
    const std::string_view::iterator end = std::find_if(start, message.end(), is_plain);
    const std::string quoted = quote({start, end});
    result.append(message.begin(), start).append(quoted, 1, quoted.size() - 2);
    message = {end, message.end()};
  }
  return result;
}

}  // namespace halfpixel
