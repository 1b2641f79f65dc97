#include "ops/generate.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

namespace halfpixel {
namespace {

// ceil((limit - start) / step), or 0. It is worked out in integers, since a double holds only 53 bits of a bound.
uint64_t count_of_integers(int64_t start, int64_t limit, int64_t step) {
  if (step == 0) throw invalid("needs a step that is not 0");
  const int64_t low = step > 0 ? start : limit;
  const int64_t high = step > 0 ? limit : start;
  if (high <= low) return 0;
  const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const uint64_t stride = step > 0 ? static_cast<uint64_t>(step) : 0 - static_cast<uint64_t>(step);
  return (distance - 1) / stride + 1;
}

double range_count(const Operands& in) {
  if (!is_float(in.dtype(0))) {
    const int64_t step = read_integer(in[2], 0);
    return static_cast<double>(count_of_integers(read_integer(in[0], 0), read_integer(in[1], 0), step));
  }
  const double steps = (read_real(in[1], 0) - read_real(in[0], 0)) / read_real(in[2], 0);
  if (!std::isfinite(steps)) throw invalid("needs finite bounds and a step that is not 0");
  return std::ceil(in.dtype(0) == DType::kFloat32 ? static_cast<float>(steps) : steps);
}

// SplitMix64.
inline uint64_t hash(uint64_t bits) {
  bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
  return bits ^ bits >> 31U;
}

inline uint64_t word_at(uint64_t start, uint64_t position) {
  constexpr uint64_t kIncrement = 0x9E3779B97F4A7C15;
  return hash(start + (position + 1) * kIncrement);
}

// Box and Muller's transform takes a logarithm and a cosine. As polynomials they become vector code, and give the same
// bits on every system.

// For x in (0, 1]. With x = m * 2^e and m near 1, log(m) = 2 atanh((m - 1) / (m + 1)).
inline float logarithm(float x) {
  const int32_t exponent = (std::bit_cast<int32_t>(x) - std::bit_cast<int32_t>(1 / std::numbers::sqrt2_v<float>)) >> 23;
  const auto m = std::bit_cast<float>(std::bit_cast<int32_t>(x) - exponent * (1 << 23));
  const float s = (m - 1) / (m + 1);
  const float z = s * s;
  const float series = 2 + z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9))));
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> + s * series;
}

// cos(2 pi t) for t in [0, 1), as Taylor's series for the sine of an angle within a quarter turn of 0.
inline float cosine_of_turns(float t) {
  const float a = (std::abs(t - 0.5F) - 0.25F) * (2 * std::numbers::pi_v<float>);
  const float z = a * a;
  return a *
         (1 + z * (-1.0F / 6 + z * (1.0F / 120 + z * (-1.0F / 5040 + z * (1.0F / 362880 - z * (1.0F / 39916800))))));
}

}  // namespace

TensorType ShapeOf::infer(const Operands& in) {
  in.expect_count(1);
  return {DType::kInt64, {static_cast<int64_t>(in.rank(0))}};
}

void ShapeOf::evaluate(const Operands& in, Tensor& out) {
  std::ranges::copy(in.shape(0), out.values<int64_t>().begin());
}

TensorType Range::infer(const Operands& in) {
  in.expect_count(3);
  for (size_t i = 0; i < 3; ++i) {
    in.expect_same_dtype(0, i);
    in.expect_one_element(i);
  }
  if (!in.known(0) || !in.known(1) || !in.known(2)) return {in.dtype(0), {kUnknown}};
  const double count = range_count(in);
  if (count > kMaxElements) throw over_limit("makes {} elements, and the limit is {}", count, kMaxElements);
  return {in.dtype(0), {static_cast<int64_t>(std::max(count, 0.0))}};
}

void Range::evaluate(const Operands& in, Tensor& out) {
  Checkpoints checkpoints;
  for (int64_t i = 0; i < static_cast<int64_t>(out.size()); ++i) {
    checkpoints.after(1);
    if (is_float(out.dtype())) {
      write_real(out, i, read_real(in[0], 0) + static_cast<double>(i) * read_real(in[2], 0));
    } else {
      const auto offset = static_cast<uint64_t>(i) * static_cast<uint64_t>(read_integer(in[2], 0));
      write_integer(out, i, static_cast<int64_t>(static_cast<uint64_t>(read_integer(in[0], 0)) + offset));
    }
  }
}

TensorType Noise::infer(const Operands& in) {
  in.expect_count(1, 1);
  if (!in.known(0)) return {DType::kFloat32, Shape::filled(in.list_length(0), kUnknown)};
  if (!in.ints(0).is_static()) throw invalid("sizes {} must not be negative", in.ints(0));
  return {DType::kFloat32, in.ints(0)};
}

uint64_t Noise::mix(uint64_t stream, uint64_t position) { return word_at(hash(stream), position); }

void Noise::evaluate(const Operands& in, Tensor& out) const {
  evaluate_part(in, out, {0, static_cast<int64_t>(out.size())});
}

// Each word gives two uniform numbers, and those a normal one.
void Noise::evaluate_part(const Operands& in, Tensor& out, Interval positions) const {
  constexpr int64_t kBlock = 32;
  const uint64_t key = in.has(1) ? in[1].values<uint64_t>()[is_seeded ? kForSeeded : kForUnseeded] : 0;
  const uint64_t start = hash(mix(key + (is_seeded ? 1 : 0), seed));
  const auto uniform = [](int32_t bits) { return static_cast<float>(bits) * 0x1p-24F; };
  float* values = out.values<float>().data();
  Checkpoints checkpoints;
  for (int64_t first = positions.begin; first < positions.end; first += kBlock) {
    checkpoints.after(kBlock);
    std::array<int32_t, kBlock> high;
    std::array<int32_t, kBlock> low;
    for (int64_t i = 0; i < kBlock; ++i) {
      const uint64_t bits = word_at(start, first + i);
      high[i] = static_cast<int32_t>(bits >> 40U);
      low[i] = static_cast<int32_t>(bits & 0xFFFFFFU);
    }
    std::array<float, kBlock> block;
    for (int64_t i = 0; i < kBlock; ++i) block[i] = uniform(high[i]);
    if (is_normal) {
      for (int64_t i = 0; i < kBlock; ++i)
        block[i] = std::sqrt(-2 * logarithm(1 - block[i])) * cosine_of_turns(uniform(low[i]));
    }
    std::copy_n(block.begin(), std::min(kBlock, positions.end - first), values + first);
  }
}

}  // namespace halfpixel
