#pragma once

#include "core/text.hpp"
#include "halfpixel/error.hpp"

namespace halfpixel {

// throw invalid("has {} channels", n).remedy("check the input's layout");
template <class... Args>
Error invalid(Pattern<Args...> pattern, const Args&... args) {
  return {ErrorKind::kInvalid, text<Args...>(pattern, args...)};
}

template <class... Args>
Error unsupported(Pattern<Args...> pattern, const Args&... args) {
  return {ErrorKind::kUnsupported, text<Args...>(pattern, args...)};
}

template <class... Args>
Error over_limit(Pattern<Args...> pattern, const Args&... args) {
  return {ErrorKind::kOverLimit, text<Args...>(pattern, args...)};
}

}  // namespace halfpixel
