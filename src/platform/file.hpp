// Files by descriptor. One that is open stays the same file when its name is deleted or given to another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <system_error>

namespace halfpixel::platform {

// Any write changes it, unless it comes within the same tick of the file system's clock.
struct FileVersion {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;  // Since 1970. Programs can set this one,
  int64_t changed_ns = 0;   // but not this.

  bool operator==(const FileVersion&) const = default;
};

// A regular file, open for reading. Any number of threads may use it, and so may a forked process.
class File {
 public:
  // Null, with the cause in `failure`, if it cannot be opened.
  static std::unique_ptr<File> open(const std::filesystem::path& path, std::error_code& failure);
  explicit File(intptr_t descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  FileVersion version() const;
  // False unless it fills `to`.
  bool read(uint64_t offset, std::span<std::byte> to) const;
  // Its first bytes, which outlast this object. Writing to them does not reach the file. Null on failure.
  std::shared_ptr<std::byte> map(size_t bytes) const;
  // Does nothing if that is not allowed.
  void set_modified(int64_t seconds) const;

 private:
  intptr_t descriptor_;  // Or a handle.
};

// The file appears whole or not at all, and its folder is made if it is missing. Windows replaces no file that is
// open.
std::error_code write_whole(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts,
                            std::optional<int64_t> modified_seconds = {});

}  // namespace halfpixel::platform
