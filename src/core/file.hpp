#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "core/tensor_type.hpp"

namespace halfpixel {

class FileImage;

// False too if the system will not say.
bool is_file(const std::filesystem::path& path);

// How a model's file is held once it has been read.
struct FileRetention {
  // A smaller file stays whole. A larger one gives back the memory of each large tensor once that has been packed.
  size_t whole_below = SIZE_MAX;
  // Otherwise what is needed again is read by the file's path.
  bool keeps_open = true;
  std::filesystem::path cache = {};
};

// A file's content, read into memory: unlike a mapping, it cannot fault when the file is later replaced or truncated.
// Copies share it, and any number of threads may use them.
class FileBytes {
 public:
  FileBytes() = default;
  // Throws Error, without the path: the caller adds it.
  static FileBytes read(const std::filesystem::path& path, const FileRetention& retention = {});
  static FileBytes copy(std::span<const std::byte> bytes);

  // Starts on a kAlignment boundary. Unless the file stays whole, a part that has been made a tensor may read as zeros.
  std::span<const std::byte> bytes() const { return bytes_; }
  // Keeps bytes() from changing for as long as the result lives, as a parser that has verified them needs.
  std::shared_ptr<const void> hold() const;
  // A tensor of `part`, a subspan of bytes() that must fill the type exactly. A large one is Deferred.
  Tensor tensor(const TensorType& type, std::span<const std::byte> part) const;
  // Notes in the cache, if there is one, which parts have been made tensors. The next start will not read those.
  void save_manifest() const;
  // The file with nothing missing. If `lasts`, its bytes last as long as this one's.
  // Throws Error if that needs the disk, and the file has been overwritten.
  FileBytes whole(bool lasts) const;

 private:
  explicit FileBytes(std::shared_ptr<FileImage> image);

  std::shared_ptr<FileImage> image_;
  std::span<const std::byte> bytes_;
};

}  // namespace halfpixel
