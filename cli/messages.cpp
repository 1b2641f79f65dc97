#include "messages.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace halfpixel::cli {

std::string quote(std::string_view name) { return fmt::format("{:?}", name); }

std::string printable(std::string_view name) {
  std::string quoted = quote(name);
  return quoted.size() == name.size() + 2 ? std::string(name) : quoted;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw invalid("standard output cannot be written ({})", std::generic_category().message(errno));
  }
}

void complain(std::string_view message) { std::fputs(fmt::format("halfpixel: {}\n", message).c_str(), stderr); }

}  // namespace halfpixel::cli
