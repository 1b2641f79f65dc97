#include "core/cache_folder.hpp"

#include <algorithm>
#include <cstddef>
#include <tuple>

#include "core/memory.hpp"
#include "halfpixel/error.hpp"
#include "platform/folders.hpp"
#include "platform/paths.hpp"
#include "platform/process.hpp"

namespace halfpixel {
namespace {

namespace fs = std::filesystem;

struct Trailer {
  std::byte spare[kAlignment] = {};
  Digest key = {};
  uint64_t dtype = 0;
  uint64_t rank = 0;
  int64_t dims[kMaxRank] = {};
  Digest checksum = {};  // Of the elements and all the above.

  Digest checksum_with(const Tensor& tensor) const {
    return chain(digest_of({tensor.data(), tensor.byte_size()}),
                 object_bytes(*this).first(offsetof(Trailer, checksum)));
  }
};

// A time between 2001 and 2018, in even seconds, which any file system can hold.
int64_t stamp_for(const Digest& key) {
  return 1'000'000'000 + 2 * static_cast<int64_t>(chain(key, platform::boot_id())[0] >> 36U);
}

// False unless the trailer describes just so many bytes.
Tensor view_of(const Trailer& trailer, const std::shared_ptr<std::byte>& elements, size_t size) {
  if (trailer.dtype > static_cast<uint64_t>(kLastDType) || trailer.rank > kMaxRank) return {};
  try {
    const Shape shape(std::span(trailer.dims, trailer.rank));
    const Tensor tensor = Tensor::view(static_cast<DType>(trailer.dtype), shape, elements.get(), elements);
    return tensor.byte_size() == size ? tensor : Tensor();
  } catch (const Error&) {
    return {};
  }
}

// Mapping a file, and then faulting its pages in, takes longer than copying a few of them.
std::shared_ptr<std::byte> contents_of(const platform::File& file, size_t size) {
  constexpr size_t kMostCopied = 16 << 10;
  if (size > kMostCopied) return file.map(size);
  std::shared_ptr<std::byte> copy = allocate_aligned(size);
  return file.read(0, {copy.get(), size}) ? copy : nullptr;
}

}  // namespace

CacheFolder::CacheFolder(const fs::path& cache, const fs::path& file, const platform::FileVersion& version)
    : version_(chain(digest_of(platform::build_id()), object_bytes(version))) {
  std::error_code ignored;
  folder_ = fs::absolute(cache, ignored) / "weights" /
            to_hex(digest_of(platform::to_text(platform::real_path(file, ignored)))) / to_hex(version_);
}

Tensor CacheFolder::load(const Digest& key) const {
  std::error_code ignored;
  const auto file = platform::File::open(folder_ / to_hex(key), ignored);
  if (!file) return {};
  const platform::FileVersion found = file->version();
  Trailer trailer;
  if (found.size < sizeof trailer) return {};
  const size_t size = found.size - sizeof trailer;
  if (!file->read(size, std::as_writable_bytes(std::span(&trailer, 1))) || trailer.key != key) return {};
  Tensor tensor = view_of(trailer, contents_of(*file, found.size), size);
  const int64_t stamp = stamp_for(key);
  const bool is_stamped = found.modified_ns == stamp * 1'000'000'000 && !platform::boot_id().empty();
  if (!tensor || is_stamped) return tensor;
  if (trailer.checksum != trailer.checksum_with(tensor)) return {};
  file->set_modified(stamp);
  return tensor;
}

void CacheFolder::store(const Digest& key, const Tensor& tensor) const {
  Trailer trailer = {.key = key, .dtype = static_cast<uint64_t>(tensor.dtype()), .rank = tensor.shape().size()};
  std::ranges::copy(tensor.shape(), trailer.dims);
  trailer.checksum = trailer.checksum_with(tensor);
  std::ignore = platform::write_whole(folder_ / to_hex(key),
                                      {{tensor.data(), tensor.byte_size()}, object_bytes(trailer)}, stamp_for(key));
}

// A process that has mapped one of their entries keeps it.
void CacheFolder::remove_other_versions() const { platform::remove_siblings(folder_); }

}  // namespace halfpixel
