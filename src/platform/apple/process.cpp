#include "platform/process.hpp"

#include <dlfcn.h>
#include <mach-o/loader.h>
#include <sys/sysctl.h>

namespace halfpixel::platform {

// The linker's UUID, which is among the commands that follow the binary's header.
std::span<const std::byte> build_id() {
  Dl_info binary = {};
  if (dladdr(reinterpret_cast<const void*>(&build_id), &binary) == 0) return {};
  const auto* header = static_cast<const mach_header_64*>(binary.dli_fbase);
  const auto* next = reinterpret_cast<const std::byte*>(header + 1);
  for (uint32_t i = 0; i < header->ncmds; ++i) {
    const auto* command = reinterpret_cast<const load_command*>(next);
    if (command->cmd == LC_UUID) return {next, command->cmdsize};
    next += command->cmdsize;
  }
  return {};
}

const std::string& boot_id() {
  static const std::string id = [] {
    char uuid[64] = {};
    size_t bytes = sizeof uuid - 1;
    return std::string(sysctlbyname("kern.bootsessionuuid", uuid, &bytes, nullptr, 0) == 0 ? uuid : "");
  }();
  return id;
}

}  // namespace halfpixel::platform
