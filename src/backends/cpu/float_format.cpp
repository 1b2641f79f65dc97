#include "backends/cpu/float_format.hpp"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>

#include "backend/host.hpp"

namespace halfpixel::cpu {

Shape FloatFormat::cells(Shape shape) const {
  if (!is_half()) return shape;
  if (shape.empty()) return {cells(1)};
  shape.back() = cells(shape.back());
  return shape;
}

Unary FloatFormat::convert(Unary activation) const {
  if (!is_half()) return activation;
  for (float* number : {&activation.alpha, &activation.beta})
    *number = std::clamp(*number, -kLargestHalf, kLargestHalf);
  return activation;
}

Tensor FloatFormat::convert(const Tensor& floats) const {
  if (!is_half() || !floats) return floats;
  const Tensor halves = floats.cast(DType::kFloat16);
  Tensor result(DType::kFloat32, cells(floats.shape()));
  const size_t from_bytes = sizeof(Float16) * (floats.shape().empty() ? 1 : floats.shape().back());
  const size_t to_bytes = sizeof(float) * result.shape().back();
  for (size_t pixel = 0; pixel * from_bytes < halves.byte_size(); ++pixel)
    std::memcpy(result.data() + pixel * to_bytes, halves.data() + pixel * from_bytes, from_bytes);
  return result;
}

bool fits_in_half(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::abs(value) <= kLargestHalf; });
}

// A processor without these flags, such as WebAssembly's, has no float16 kernels to watch.
#if defined(FE_OVERFLOW) && defined(FE_INVALID)
constexpr int kOverflowFlags = FE_OVERFLOW | FE_INVALID;
#else
constexpr int kOverflowFlags = 0;
#endif

OverflowWatch::OverflowWatch() { std::feclearexcept(kOverflowFlags); }

void OverflowWatch::check(std::string_view node) const {  // NOLINT(readability-convert-member-functions-to-static)
  if (std::fetestexcept(kOverflowFlags) != 0) throw Float16Overflow(node);
}

}  // namespace halfpixel::cpu
