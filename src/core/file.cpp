#include "core/file.hpp"

#include <algorithm>
#include <utility>

#include "core/deferred.hpp"
#include "core/file_image.hpp"

namespace halfpixel {

FileBytes::FileBytes(std::shared_ptr<FileImage> image) : image_(std::move(image)), bytes_(image_->bytes()) {}

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

FileBytes FileBytes::read(const std::filesystem::path& path, const FileRetention& retention) {
  return FileBytes(std::make_shared<FileImage>(path, retention));
}

FileBytes FileBytes::copy(std::span<const std::byte> bytes) {
  const auto image = std::make_shared<FileImage>(bytes.size());
  std::ranges::copy(bytes, image->bytes().begin());
  return FileBytes(image);
}

std::shared_ptr<const void> FileBytes::hold() const { return image_ ? image_->hold() : nullptr; }

Tensor FileBytes::tensor(const TensorType& type, std::span<const std::byte> part) const {
  check_limits(type.shape);
  const bool fills_type = !part.empty() && type.shape.is_static() && part.size() == type.byte_size();
  if (!fills_type) return Tensor::from_bytes(type.dtype, type.shape, part);
  const size_t offset = part.data() - bytes_.data();
  if (part.size() >= Deferred::kMinBytes && image_->add_extent(offset, part.size(), size_of(type.dtype))) {
    return Deferred::in_file(type, image_, offset);
  }
  if (image_->stays_whole() && offset % size_of(type.dtype) == 0) {
    return Tensor::view(type.dtype, type.shape, &image_->bytes()[offset], image_);
  }
  Tensor copy = Tensor::uninitialized(type.dtype, type.shape);
  image_->read(offset, {copy.data(), part.size()});
  return copy;
}

void FileBytes::save_manifest() const { image_->save_manifest(); }

FileBytes FileBytes::whole(bool lasts) const { return FileBytes(image_->whole(lasts)); }

}  // namespace halfpixel
