#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "halfpixel/export.hpp"
#include "halfpixel/shape.hpp"

namespace halfpixel {

enum class DType : uint8_t {
  kFloat32,
  kFloat16,
  kFloat64,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kBool,
  kBfloat16,
};
inline constexpr DType kLastDType = DType::kBfloat16;

HALFPIXEL_API size_t size_of(DType dtype);
// NumPy's name for the type, as in "float32".
HALFPIXEL_API std::string_view to_string(DType dtype);

// The bits of an IEEE half-precision number.
struct Float16 {
  uint16_t bits;
};

// The upper half of a float32's bits.
struct Bfloat16 {
  uint16_t bits;
};

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_same_v<T, Float16>) {
    return DType::kFloat16;
  } else if constexpr (std::is_same_v<T, Bfloat16>) {
    return DType::kBfloat16;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else {
    static_assert(std::is_integral_v<T>, "no tensor has elements of this type");
    constexpr bool kSigned = std::is_signed_v<T>;
    switch (sizeof(T)) {
      case 1: return kSigned ? DType::kInt8 : DType::kUint8;
      case 2: return kSigned ? DType::kInt16 : DType::kUint16;
      case 4: return kSigned ? DType::kInt32 : DType::kUint32;
      default: return kSigned ? DType::kInt64 : DType::kUint64;
    }
  }
}

// A dense, row-major array. It is a handle: copies share their elements, and clone() separates them.
class HALFPIXEL_API Tensor {
 public:
  // No tensor at all: false when tested.
  Tensor() = default;
  // A tensor of zeros.
  Tensor(DType dtype, const Shape& shape);
  static Tensor uninitialized(DType dtype, const Shape& shape);
  // Uses `data` in place. It must be aligned for its type and outlive every copy, which `owner` can ensure.
  static Tensor view(DType dtype, const Shape& shape, void* data, std::shared_ptr<const void> owner = nullptr);
  // Copies `bytes`, which need no alignment and must fill the shape exactly.
  static Tensor from_bytes(DType dtype, const Shape& shape, std::span<const std::byte> bytes);
  template <class T>
  static Tensor from(const Shape& shape, const std::vector<T>& values) {
    return from_bytes(dtype_of<T>(), shape, std::as_bytes(std::span(values)));
  }

  explicit operator bool() const { return data_ != nullptr || owner_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t size() const { return size_; }
  size_t byte_size() const { return size_ * size_of(dtype_); }
  // False for a view whose memory is the caller's.
  bool has_owner() const { return owner_ != nullptr; }

  std::byte* data() { return data_ != nullptr ? data_ : load(); }
  const std::byte* data() const { return data_ != nullptr ? data_ : load(); }
  // The elements. Throws Error unless T is their type.
  template <class T>
  std::span<T> values() {
    return {reinterpret_cast<T*>(data_as(dtype_of<T>())), size_};
  }
  template <class T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(data_as(dtype_of<T>())), size_};
  }

  Tensor clone() const;
  // The same elements, shared, under another shape of the same size.
  Tensor reshaped(const Shape& shape) const;
  // A copy with each element converted. Floats are truncated, and saturate at an integer type's limits.
  Tensor cast(DType dtype) const;

 private:
  friend class Deferred;

  std::byte* data_as(DType dtype) const;
  [[gnu::cold]] std::byte* load() const;

  DType dtype_ = DType::kFloat32;
  Shape shape_;
  size_t size_ = 0;
  std::byte* data_ = nullptr;  // Null also for a model's weights that their owner loads on demand.
  std::shared_ptr<const void> owner_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A model's inputs or outputs: an ordered list that can also be indexed by name.
class HALFPIXEL_API Tensors : public std::vector<NamedTensor> {
 public:
  using vector::vector;

  Tensor& operator[](size_t index) { return vector::at(index).tensor; }
  const Tensor& operator[](size_t index) const { return vector::at(index).tensor; }
  // Throws Error if no tensor has the name.
  const Tensor& operator[](std::string_view name) const;
};

}  // namespace halfpixel
