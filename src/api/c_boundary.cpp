// The C API's errors and tensors.
#include "api/c_boundary.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "core/error.hpp"
#include "halfpixel/limits.hpp"

namespace halfpixel::c {
namespace {

static_assert(HALFPIXEL_MAX_RANK == kMaxRank && HALFPIXEL_UNKNOWN == kUnknown);
static_assert(HALFPIXEL_BFLOAT16 == static_cast<int>(kLastDType), "they list the same, in one order");
static_assert(HALFPIXEL_DEVICE_FAULT == HALFPIXEL_INVALID + static_cast<int>(ErrorKind::kDeviceFault));

// The exception holds its own text, so keeping a message needs no memory.
thread_local std::exception_ptr last_failure;
thread_local const char* last_message = "";

}  // namespace

halfpixel_status fail() noexcept {
  last_failure = std::current_exception();
  try {
    std::rethrow_exception(last_failure);
  } catch (const Error& error) {
    last_message = error.what();
    if (error.kind() == ErrorKind::kCancelled) return HALFPIXEL_CANCELLED;
    return HALFPIXEL_INVALID + static_cast<int>(error.kind());
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";
    return HALFPIXEL_OVER_LIMIT;
  } catch (const std::exception& error) {
    last_message = error.what();
  } catch (...) {
    last_message = "an unknown exception was thrown";
  }
  return HALFPIXEL_INTERNAL;
}

void expect(const void* argument, const char* name) {
  if (argument == nullptr) throw invalid("{} must not be NULL", name);
}

bool is_given(const void* argument, const char* name) noexcept {
  return guarded([&] { expect(argument, name); }) == HALFPIXEL_OK;
}

void expect_within(int32_t value, int32_t last, const char* name) {
  if (value < 0 || value > last) throw invalid("{} is no {}", value, name).remedy("use one of halfpixel.h's constants");
}

void copy_sized(const void* from, void* to, size_t size, const char* name) {
  constexpr size_t kLargest = 1024;
  size_t stated = 0;
  std::memcpy(&stated, from, sizeof stated);
  if (stated == 0 || stated > kLargest || stated % sizeof stated != 0) {
    throw invalid("the struct_size of the {} is {}", name, stated).remedy("set it to the struct's sizeof");
  }
  const auto* bytes = static_cast<const char*>(from);
  if (std::any_of(bytes + std::min(stated, size), bytes + stated, [](char byte) { return byte != 0; })) {
    throw unsupported("a field of the {} is newer than this library", name)
        .remedy("upgrade it, or leave the field zero");
  }
  std::memcpy(to, from, std::min(stated, size));
}

halfpixel_tensor* new_handle(Tensor tensor) {
  return reinterpret_cast<halfpixel_tensor*>(new Tensor(std::move(tensor)));
}

TensorSpec to_spec(halfpixel_dtype dtype, const int64_t* shape, size_t rank) {
  if (rank > kMaxRank) throw over_limit("a shape has {} axes, and the limit is {}", rank, kMaxRank);
  return {choice<kLastDType>(dtype, "element type"), Shape(list(shape, rank, "shape"))};
}

}  // namespace halfpixel::c

using namespace halfpixel;
using namespace halfpixel::c;

const char* halfpixel_last_error() { return last_message; }

const char* halfpixel_version() { return HALFPIXEL_VERSION; }

halfpixel_status halfpixel_get_limit(const char* name, int64_t* value) {
  return guarded([&] { *given(value, "value") = limit(limit_named(given(name, "name"))); });
}

halfpixel_status halfpixel_set_limit(const char* name, int64_t value) {
  return guarded([&] { set_limit(limit_named(given(name, "name")), value); });
}

const char* halfpixel_dtype_name(halfpixel_dtype dtype) {
  const char* name = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  guarded([&] { name = to_string(choice<kLastDType>(dtype, "element type")).data(); });
  return name;
}

halfpixel_status halfpixel_tensor_create(halfpixel_dtype dtype, const int64_t* shape, size_t rank,
                                         halfpixel_tensor** tensor) {
  return create(tensor, "tensor", [&] {
    const TensorSpec type = to_spec(dtype, shape, rank);
    return new_handle(Tensor(type.dtype, type.shape));
  });
}

halfpixel_status halfpixel_tensor_view(halfpixel_dtype dtype, const int64_t* shape, size_t rank, void* data,
                                       size_t bytes, halfpixel_tensor** tensor) {
  return create(tensor, "tensor", [&] {
    const TensorSpec type = to_spec(dtype, shape, rank);
    Tensor view = Tensor::view(type.dtype, type.shape, data);
    if (view.byte_size() != bytes)
      throw invalid("{} {} takes {} bytes, got {}", type.dtype, type.shape, view.byte_size(), bytes);
    return new_handle(std::move(view));
  });
}

void halfpixel_tensor_free(halfpixel_tensor* tensor) { delete unwrap(tensor); }

halfpixel_dtype halfpixel_tensor_dtype(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? static_cast<halfpixel_dtype>(unwrap(tensor)->dtype()) : 0;
}

size_t halfpixel_tensor_rank(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? unwrap(tensor)->shape().size() : 0;
}

const int64_t* halfpixel_tensor_shape(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? unwrap(tensor)->shape().begin() : nullptr;
}

size_t halfpixel_tensor_size(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? unwrap(tensor)->size() : 0;
}

size_t halfpixel_tensor_bytes(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? unwrap(tensor)->byte_size() : 0;
}

void* halfpixel_tensor_data(const halfpixel_tensor* tensor) {
  return is_given(tensor, "tensor") ? const_cast<std::byte*>(unwrap(tensor)->data()) : nullptr;
}
