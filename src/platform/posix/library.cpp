#include "platform/library.hpp"

#include <dlfcn.h>

namespace halfpixel::platform {

SharedLibrary::SharedLibrary(const std::filesystem::path& path, Symbols symbols)
    : handle_(dlopen(path.c_str(), symbols == Symbols::kLocal ? RTLD_NOW | RTLD_LOCAL : RTLD_LAZY | RTLD_GLOBAL)),
      failure_(handle_ == nullptr ? dlerror() : "") {}

void* SharedLibrary::symbol(const char* name) const { return handle_ != nullptr ? dlsym(handle_, name) : nullptr; }

std::filesystem::path own_binary() {
  Dl_info binary = {};
  dladdr(reinterpret_cast<const void*>(&own_binary), &binary);
  return std::filesystem::absolute(binary.dli_fname);
}

}  // namespace halfpixel::platform
