#pragma once

#include <cstdlib>
#include <string>

namespace halfpixel::test {

// The library takes an empty value as none.
inline void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  _putenv_s(name, value.c_str());
#else
  setenv(name, value.c_str(), /*replace=*/1);
#endif
}

}  // namespace halfpixel::test
