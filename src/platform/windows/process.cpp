#include "platform/process.hpp"

#include "platform/system.hpp"
#include "platform/windows/win32.hpp"

namespace halfpixel::platform {

// The record that names the binary for debuggers, which a linker writes if given --build-id or /DEBUG.
std::span<const std::byte> build_id() {
  const auto* image = reinterpret_cast<const std::byte*>(own_module());
  const auto* start = reinterpret_cast<const IMAGE_DOS_HEADER*>(image);
  const auto* headers = reinterpret_cast<const IMAGE_NT_HEADERS*>(image + start->e_lfanew);
  const IMAGE_DATA_DIRECTORY& table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
  const auto* entries = reinterpret_cast<const IMAGE_DEBUG_DIRECTORY*>(image + table.VirtualAddress);
  for (const IMAGE_DEBUG_DIRECTORY& entry : std::span(entries, table.Size / sizeof *entries)) {
    if (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW && entry.AddressOfRawData != 0)
      return {image + entry.AddressOfRawData, entry.SizeOfData};
  }
  return {};
}

// No documented call gives one.
const std::string& boot_id() {
  static const std::string none;
  return none;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

}  // namespace halfpixel::platform
