#include "platform/process.hpp"

#include <link.h>

#include <cstdint>
#include <fstream>

namespace halfpixel::platform {
namespace {

std::span<const std::byte> build_id_among(std::span<const std::byte> notes) {
  const auto padded = [](size_t size) { return (size + 3) / 4 * 4; };
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes.data());
    const size_t size = sizeof note + padded(note.n_namesz) + padded(note.n_descsz);
    if (size > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return notes.first(size);
    notes = notes.subspan(size);
  }
  return {};
}

// If this binary holds our code, the result is the linker's note or, where it wrote none, all the code.
int find_build_id(dl_phdr_info* binary, size_t /*size*/, void* result) {
  const auto ours = reinterpret_cast<uintptr_t>(&find_build_id);
  std::span<const std::byte> code;
  std::span<const std::byte> note;
  for (const auto& segment : std::span(binary->dlpi_phdr, binary->dlpi_phnum)) {
    const uintptr_t start = binary->dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const std::span bytes(reinterpret_cast<const std::byte*>(start), segment.p_filesz);
    if (segment.p_type == PT_LOAD && ours - start < bytes.size()) code = bytes;
    if (segment.p_type == PT_NOTE && note.empty()) note = build_id_among(bytes);
  }
  if (code.empty()) return 0;
  *static_cast<std::span<const std::byte>*>(result) = note.empty() ? code : note;
  return 1;
}

}  // namespace

std::span<const std::byte> build_id() {
  std::span<const std::byte> id;
  dl_iterate_phdr(find_build_id, &id);
  return id;
}

const std::string& boot_id() {
  static const std::string id = [] {
    std::string word;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> word;
    return word;
  }();
  return id;
}

}  // namespace halfpixel::platform
