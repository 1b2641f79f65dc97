#include "core/text.hpp"

// fmt is compiled here, once: its shared library would be a run-time dependency, and header-only use costs seconds
// in every file.
#include <fmt/format-inl.h>

#include "core/error.hpp"

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template char fmt::detail::decimal_point_impl<char>(locale_ref);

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
