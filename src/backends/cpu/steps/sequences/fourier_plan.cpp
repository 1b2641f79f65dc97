#include "backends/cpu/steps/sequences/fourier_plan.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace halfpixel::cpu {
namespace {

constexpr int64_t kRadices[] = {4, 2, 3, 5};

struct Complex {
  double real = 1;
  double imaginary = 0;

  Complex operator*(Complex b) const {
    return {real * b.real - imaginary * b.imaginary, real * b.imaginary + imaginary * b.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
  ComplexFactor narrow() const { return {static_cast<float>(real), static_cast<float>(imaginary)}; }
};

// e^(-2 pi i t / n)
Complex root(int64_t t, int64_t n) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(t % n) / static_cast<double>(n);
  return {std::cos(angle), std::sin(angle)};
}

Complex chirp_at(int64_t j, int64_t m) { return root(j * j, 2 * m); }

bool is_smooth(int64_t n) {
  for (const int64_t radix : kRadices) {
    while (n % radix == 0) n /= radix;
  }
  return n == 1;
}

int64_t complex_length(int64_t n, int64_t parts) { return parts == 1 && n % 2 == 0 ? n / 2 : n; }

// Where the passes leave a bin: its digits, reversed.
int32_t place_of(const FourierPlan& plan, int64_t bin) {
  int64_t place = 0;
  for (const int64_t radix : plan.radices) {
    place = place * radix + bin % radix;
    bin /= radix;
  }
  return static_cast<int32_t>(place);
}

// The transform of the conjugate chirp, wrapped round, in float64.
Tensor chirp_spectrum(int64_t m, int64_t points) {
  const TensorType type = {DType::kFloat64, {points, 2}};
  Tensor signal(type.dtype, type.shape);
  auto* numbers = reinterpret_cast<Complex*>(signal.data());
  for (int64_t j = 0; j < m; ++j) numbers[j] = numbers[(points - j) % points] = chirp_at(j, m).conjugate();
  const std::array operands = {Operand{&type, &signal}};
  std::array results = {Tensor(type.dtype, type.shape), Tensor(type.dtype, {3, points, 2})};
  Fourier{}.evaluate(Operands(operands), results);
  return results[0];
}

void add_convolution(FourierPlan& plan, int64_t m) {
  const Tensor spectrum = chirp_spectrum(m, plan.points);
  const auto* numbers = reinterpret_cast<const Complex*>(spectrum.data());
  const Complex share = {1 / static_cast<double>(plan.points)};
  plan.chirp.resize(m);
  plan.filter.resize(plan.points);
  for (int64_t j = 0; j < m; ++j) plan.chirp[j] = {static_cast<int32_t>(j), chirp_at(j, m).narrow()};
  for (int64_t k = 0; k < plan.points; ++k) plan.filter[k] = {place_of(plan, k), (numbers[k] * share).narrow()};
}

// Bin k of the complex transform of length m, times a factor.
FourierTerm term_for(const FourierPlan& plan, int64_t m, int64_t k, Complex factor, bool is_conjugate) {
  if (plan.chirp.empty()) return {place_of(plan, k), factor.narrow()};
  const Complex chirp = is_conjugate ? chirp_at(k, m).conjugate() : chirp_at(k, m);
  return {place_of(plan, (plan.points - k) % plan.points), (chirp * factor).narrow()};
}

}  // namespace

int64_t FourierPlan::points_for(int64_t n, int64_t parts) {
  const int64_t m = complex_length(n, parts);
  int64_t points = is_smooth(m) ? m : 2 * m - 1;
  while (!is_smooth(points)) ++points;
  return points;
}

FourierPlan::FourierPlan(const Fourier& op, int64_t n, int64_t given_parts)
    : length(n), parts(given_parts), points(points_for(n, parts)), roots(points), bins(op.one_sided ? n / 2 + 1 : n) {
  int64_t rest = points;
  for (const int64_t radix : kRadices) {
    for (; rest % radix == 0; rest /= radix) radices.push_back(radix);
  }
  for (int64_t t = 0; t < points; ++t) roots[t] = root(t, points).narrow();
  const int64_t m = complex_length(n, parts);
  if (points != m) add_convolution(*this, m);
  if (m != n) mirrored.resize(bins.size());
  const double scale = op.inverse ? 1 / static_cast<double>(n) : 1;
  for (int64_t bin = 0; bin < std::ssize(bins); ++bin) {
    const int64_t k = op.inverse ? (n - bin) % n : bin;
    if (m == n) {
      bins[bin] = term_for(*this, m, k, {scale}, false);
      continue;
    }
    const Complex turned = root(k, n) * Complex{0, scale / 2};
    bins[bin] = term_for(*this, m, k % m, {scale / 2 - turned.real, -turned.imaginary}, false);
    mirrored[bin] = term_for(*this, m, (n - k) % m, {scale / 2 + turned.real, turned.imaginary}, true);
  }
}

}  // namespace halfpixel::cpu
