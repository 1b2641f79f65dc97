#pragma once

#include <fmt/core.h>

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "halfpixel/shape.hpp"
#include "halfpixel/tensor.hpp"

namespace halfpixel {

template <class T>
const T& printable(const T& value) {
  return value;
}
inline std::string printable(const Shape& shape) { return to_string(shape); }
inline std::string_view printable(DType dtype) { return to_string(dtype); }

template <class... Args>
using Pattern = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

// fmt::format that also takes a Shape or a DType, with only fmt's light header.
template <class... Args>
std::string text(Pattern<Args...> pattern, const Args&... args) {
  return [&](const auto&... held) { return fmt::vformat(pattern, fmt::make_format_args(held...)); }(printable(args)...);
}

// A name from a file or a user in double quotes, with control codes and invalid UTF-8 escaped.
std::string quote(std::string_view name);

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

// The word at a value's place in its enumeration. Throws Error if the list is too short.
std::string_view word_at(size_t place, std::initializer_list<std::string_view> words);
template <class Enum>
std::string_view word_for(Enum value, std::initializer_list<std::string_view> words) {
  return word_at(static_cast<size_t>(value), words);
}

}  // namespace halfpixel
