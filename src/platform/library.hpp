// Shared libraries that are opened at run time.
#pragma once

#include <filesystem>
#include <string>

namespace halfpixel::platform {

// It is never closed, since its code may be called for as long as any model lives.
class SharedLibrary {
 public:
  // kGlobal also offers its symbols to the libraries that follow, and looks for those that it needs only once they
  // are called. Windows has no such choice.
  enum class Symbols { kLocal, kGlobal };

  // A name without a folder is looked for as the system looks for any library.
  explicit SharedLibrary(const std::filesystem::path& path, Symbols symbols = Symbols::kLocal);

  // Why it did not load. Empty if it did.
  const std::string& failure() const { return failure_; }
  // Null if there is none, or the library did not load.
  void* symbol(const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string failure_;
};

// The library, plug-in or program that this code is linked into.
std::filesystem::path own_binary();

}  // namespace halfpixel::platform
