#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"

namespace halfpixel {

std::string quote(std::string_view name) { return fmt::format("{:?}", name); }

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view word_at(size_t place, std::initializer_list<std::string_view> words) {
  if (place >= words.size()) throw unsupported("a setting is none of {}", fmt::to_string(fmt::join(words, ", ")));
  return words.begin()[place];
}

}  // namespace halfpixel
