#include "core/elements.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

namespace halfpixel {
namespace {

// A bool as files store it: any byte is a legal value.
struct Truth {
  uint8_t byte;
};

// Inlined and free of branches, so that loops over it vectorise.
[[gnu::always_inline]] inline float widen(Float16 half) {
  const uint32_t magnitude = half.bits & 0x7FFFU;
  const uint32_t sign = (half.bits & 0x8000U) << 16U;
  // The exponent's bias goes from 15 to 127; infinity and NaN need the same step again to reach 255.
  const uint32_t rebias = 112U << 23U;
  const uint32_t normal = (magnitude << 13U) + rebias + (-static_cast<uint32_t>(magnitude >= 0x7C00U) & rebias);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  const uint32_t is_subnormal = -static_cast<uint32_t>(magnitude < 0x400U);
  return std::bit_cast<float>(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

inline float widen(Bfloat16 half) { return std::bit_cast<float>(uint32_t{half.bits} << 16U); }

// These round to nearest, ties to even.
Bfloat16 narrow_to_bfloat16(double value) {
  const auto near = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(near);
  if (std::isnan(value)) return {static_cast<uint16_t>(bits >> 16U | 0x40U)};
  // Rounding twice must not make a tie of what is beside one.
  if ((bits & 0xFFFFU) == 0x8000U && near != value) bits += std::abs(value) > std::abs(near) ? 1 : -1;
  return {static_cast<uint16_t>((bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U)};
}

Float16 narrow_to_float16(double value) {
  const auto sign = static_cast<uint16_t>(std::signbit(value) ? 0x8000 : 0);
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return {static_cast<uint16_t>(sign | 0x7E00U)};
  if (magnitude >= 65520) return {static_cast<uint16_t>(sign | 0x7C00U)};
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  // The significand's leading bit, and a carry out of it, add themselves to the exponent field.
  const auto significand = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return {static_cast<uint16_t>(sign + (exponent + 14) * 1024 + significand)};
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Float16> || std::is_same_v<From, Bfloat16>) {
    return convert<To>(widen(value));
  } else if constexpr (std::is_same_v<From, Truth>) {
    return convert<To>(static_cast<int32_t>(value.byte != 0));
  } else if constexpr (std::is_same_v<To, Float16>) {
    return narrow_to_float16(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, Bfloat16>) {
    return narrow_to_bfloat16(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class Visitor>
void with_element_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kFloat64: return visit(double{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUint64: return visit(uint64_t{});
    case DType::kBool: return visit(Truth{});
    case DType::kBfloat16: return visit(Bfloat16{});
  }
}

template <class To>
To read(const Tensor& tensor, int64_t index) {
  To value{};
  with_element_type(tensor.dtype(),
                    [&]<class T>(T) { value = convert<To>(reinterpret_cast<const T*>(tensor.data())[index]); });
  return value;
}

template <class From>
void write(Tensor& tensor, int64_t index, From value) {
  with_element_type(tensor.dtype(),
                    [&]<class T>(T) { reinterpret_cast<T*>(tensor.data())[index] = convert<T>(value); });
}

template <class To, class From>
void convert_all(const From* __restrict source, To* __restrict target, size_t count) {
  size_t i = 0;
  if constexpr (std::is_same_v<To, float>) {
    // Weights and pixels come this way. A fixed trip count lets -O2 vectorise the loop.
    constexpr size_t kBlock = 16;
    for (; i + kBlock <= count; i += kBlock) {
      for (size_t j = 0; j < kBlock; ++j) target[i + j] = convert<To>(source[i + j]);
    }
  }
  for (; i < count; ++i) target[i] = convert<To>(source[i]);
}

}  // namespace

void convert_elements(DType from, const std::byte* source, DType to, std::byte* target, size_t count) {
  with_element_type(from, [&]<class From>(From) {
    with_element_type(to, [&]<class To>(To) {
      convert_all(reinterpret_cast<const From*>(source), reinterpret_cast<To*>(target), count);
    });
  });
}

double read_real(const Tensor& tensor, int64_t index) { return read<double>(tensor, index); }
int64_t read_integer(const Tensor& tensor, int64_t index) { return read<int64_t>(tensor, index); }
int64_t ordered_integer(const Tensor& tensor, int64_t index) {
  return read_integer(tensor, index) ^ (tensor.dtype() == DType::kUint64 ? INT64_MIN : 0);
}
void write_real(Tensor& tensor, int64_t index, double value) { write(tensor, index, value); }
void write_integer(Tensor& tensor, int64_t index, int64_t value) { write(tensor, index, value); }

Tensor scalar_tensor(DType dtype, double value) {
  Tensor tensor = Tensor::uninitialized(dtype, {});
  write_real(tensor, 0, value);
  return tensor;
}

Tensor list_tensor(const Shape& values) {
  Tensor tensor = Tensor::uninitialized(DType::kInt64, {static_cast<int64_t>(values.size())});
  std::ranges::copy(values, tensor.values<int64_t>().begin());
  return tensor;
}

}  // namespace halfpixel
