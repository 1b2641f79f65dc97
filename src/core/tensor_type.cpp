#include "core/tensor_type.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace halfpixel {
namespace {

struct DTypeFacts {
  std::string_view name;
  size_t size;
};

// In the order of DType.
constexpr std::array<DTypeFacts, 13> kDTypes = {{
    {"float32", 4},
    {"float16", 2},
    {"float64", 8},
    {"int8", 1},
    {"uint8", 1},
    {"int16", 2},
    {"uint16", 2},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"bool", 1},
    {"bfloat16", 2},
}};

// With 32-bit addresses it is fewer, so that a size in bytes never wraps, whatever the type.
constexpr int64_t kMostElements = std::min<uint64_t>(kMaxElements, SIZE_MAX / sizeof(double));

}  // namespace

size_t size_of(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].size; }

std::string_view to_string(DType dtype) { return kDTypes[static_cast<size_t>(dtype)].name; }

void check_limits(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t dim : shape) {
    if (dim < kUnknown) throw invalid("shape {} has a negative dimension", shape);
    if (dim <= kMaxExtent) count *= std::max<int64_t>(dim, 1);
    if (dim > kMaxExtent || count > kMostElements) {
      throw over_limit("a tensor of shape {} is past the limit of {} elements", shape, kMostElements)
          .remedy("use a smaller input or batch");
    }
  }
}

void check_size(const TensorType& type) {
  check_limits(type.shape);
  if (type.shape.element_count() * static_cast<int64_t>(size_of(type.dtype)) <= limit(Limit::kTensorBytes)) return;
  throw over_limit("a tensor of {} {} is past the limit of {}", type.dtype, type.shape,
                   in_binary_units(limit(Limit::kTensorBytes)))
      .remedy("use a smaller input or batch, " + or_raise(Limit::kTensorBytes));
}

}  // namespace halfpixel
