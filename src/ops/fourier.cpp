#include "ops/fourier.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

// A transform takes n times the sum of n's prime factors, so a large prime would take hours.
constexpr int64_t kMaxPrimeFactor = 1 << 16;

struct Complex {
  double real;
  double imaginary;
};

int64_t least_factor(int64_t n) {
  for (int64_t factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0) return factor;
  }
  return n;
}

// Stockham's form of Cooley and Tukey's method. `from` holds the transforms, of length `done`, of each of the n / done
// interleaved parts of the signal. This merges them `factor` at a time.
void merge(const Complex* roots, int64_t n, int64_t done, int64_t factor, const Complex* from, Complex* to) {
  const int64_t parts = n / done / factor;
  Checkpoints checkpoints;
  for (int64_t k = 0; k < done * factor; ++k) {
    Complex* sums = to + k * parts;
    std::fill_n(sums, parts, Complex{});
    checkpoints.after(factor * parts);
    for (int64_t q = 0, turn = 0; q < factor; ++q, turn += k * parts) {
      if (turn >= n) turn -= n;
      const Complex root = roots[turn];
      const Complex* terms = from + (k % done * factor + q) * parts;
      for (int64_t part = 0; part < parts; ++part) {
        sums[part].real += root.real * terms[part].real - root.imaginary * terms[part].imaginary;
        sums[part].imaginary += root.real * terms[part].imaginary + root.imaginary * terms[part].real;
      }
    }
  }
}

// One frame, times its window, which may be null.
void load_frame(DType dtype, const std::byte* frame, int64_t parts, const std::byte* window, int64_t n, Complex* to,
                Complex* spare) {
  auto* numbers = reinterpret_cast<double*>(spare);
  convert_elements(dtype, frame, DType::kFloat64, reinterpret_cast<std::byte*>(numbers), parts * n);
  for (int64_t j = 0; j < n; ++j) to[j] = {numbers[j * parts], parts == 2 ? numbers[2 * j + 1] : 0};
  if (window == nullptr) return;
  convert_elements(dtype, window, DType::kFloat64, reinterpret_cast<std::byte*>(numbers), n);
  for (int64_t j = 0; j < n; ++j) to[j] = {to[j].real * numbers[j], to[j].imaginary * numbers[j]};
}

}  // namespace

Fourier::Frames Fourier::frames(const Operands& in) {
  const int64_t samples = in.shape(kX)[in.rank(kX) - 2];
  if (!in.has(kFraming)) return {samples, samples, 1};
  if (in.list_length(kFraming) != 2) throw invalid("needs one frame length and one step");
  if (!in.known(kFraming)) return {kUnknown, kUnknown, kUnknown};
  const Shape framing = in.ints(kFraming);
  const int64_t length = framing[0];
  const int64_t step = framing[1];
  if (length < 1 || step < 1) throw invalid("the frame length and step must be positive, got {} and {}", length, step);
  if (samples == kUnknown) return {length, step, kUnknown};
  return {length, step, samples < length ? 0 : (samples - length) / step + 1};
}

std::vector<TensorType> Fourier::infer(const Operands& in) const {
  in.expect_count(1, 2);
  const Shape& shape = in.shape(kX);
  if (!is_float(in.dtype(kX)) || shape.size() < 2 || !(compatible(shape.back(), 1) || shape.back() == 2)) {
    throw invalid("needs floats [..., n, 1 or 2], got {} {}", in.dtype(kX), shape);
  }
  const auto [n, step, count] = frames(in);
  check_limits(Shape{n});
  if (in.has(kWindow)) {
    in.expect_same_dtype(kX, kWindow);
    if (in.rank(kWindow) != 1 || !compatible(in.shape(kWindow)[0], n))
      throw invalid("the window must be as long as a frame, {}, but has shape {}", n, in.shape(kWindow));
  }
  for (int64_t rest = n; rest > 1; rest /= least_factor(rest)) {
    if (least_factor(rest) <= kMaxPrimeFactor) continue;
    throw over_limit("its length {} has a prime factor past the limit of {}", n, kMaxPrimeFactor)
        .remedy("pad the signal");
  }
  Shape result = shape.slice(0, shape.size() - 2);
  if (in.has(kFraming)) result.push_back(count);
  result.push_back(one_sided && n > 0 ? n / 2 + 1 : n);
  result.push_back(2);
  return {{in.dtype(kX), result}, {DType::kFloat64, {3, n, 2}}};
}

void Fourier::evaluate(const Operands& in, std::span<Tensor> out) const {
  const auto [n, step, count] = frames(in);
  auto* roots = reinterpret_cast<Complex*>(out[1].data());
  for (int64_t j = 0; j < n; ++j) {
    const double angle = (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(j) / static_cast<double>(n);
    roots[j] = {std::cos(angle), std::sin(angle)};
  }
  const DType dtype = in.dtype(kX);
  const auto bytes = static_cast<int64_t>(size_of(dtype));
  const int64_t parts = in.shape(kX).back();
  const int64_t samples = in.shape(kX)[in.rank(kX) - 2];
  const int64_t bins = one_sided ? n / 2 + 1 : n;
  Checkpoints checkpoints;
  for (int64_t frame = 0; frame < std::ssize(out[0]) / (2 * bins); ++frame) {
    Complex* from = roots + n;
    Complex* to = from + n;
    checkpoints.after(n);
    const int64_t first = frame / count * samples + frame % count * step;
    load_frame(dtype, in[kX].data() + first * parts * bytes, parts, in.has(kWindow) ? in[kWindow].data() : nullptr, n,
               from, to);
    for (int64_t done = 1; done < n; done *= least_factor(n / done), std::swap(from, to))
      merge(roots, n, done, least_factor(n / done), from, to);
    for (int64_t k = 0; inverse && k < n; ++k)
      from[k] = {from[k].real / static_cast<double>(n), from[k].imaginary / static_cast<double>(n)};
    convert_elements(DType::kFloat64, reinterpret_cast<std::byte*>(from), dtype,
                     out[0].data() + frame * 2 * bins * bytes, 2 * bins);
  }
}

}  // namespace halfpixel
