#include "ops/cumulative_sum.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {
namespace {

using Lines = CumulativeSum::Lines;

// Number is double for floats, and uint64_t for integers. Elements are converted to it a block at a time: as many
// steps as fit where the lines have no gaps between them, and otherwise one.
template <class Number, class Combine>
void scan(const CumulativeSum& op, const Lines& lines, Number empty, const Combine& combine) {
  constexpr DType kWide = dtype_of<Number>();
  const auto bytes = static_cast<int64_t>(size_of(lines.dtype));
  const int64_t width = lines.width;
  const int64_t together = width == lines.step ? Lines::kMaxWidth / width : 1;
  std::array<Number, Lines::kMaxWidth> totals;
  std::array<Number, Lines::kMaxWidth> block;
  std::fill_n(totals.begin(), width, empty);
  Checkpoints checkpoints;
  for (int64_t done = 0; done < lines.length; done += together) {
    const int64_t steps = std::min(together, lines.length - done);
    const int64_t first = (op.reverse ? lines.length - done - steps : done) * lines.step * bytes;
    auto* wide = reinterpret_cast<std::byte*>(block.data());
    convert_elements(lines.dtype, lines.input + first, kWide, wide, steps * width);
    for (int64_t line = 0; line < width; ++line) {
      Number total = totals[line];
      for (int64_t step = 0; step < steps; ++step) {
        Number& element = block[(op.reverse ? steps - 1 - step : step) * width + line];
        const Number before = total;
        total = combine(total, element);
        element = op.exclusive ? before : total;
      }
      totals[line] = total;
    }
    convert_elements(kWide, wide, lines.dtype, lines.out + first, steps * width);
    checkpoints.after(steps * width);
  }
}

// log(e^a + e^b)
double log_add_exp(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const double most = std::max(a, b);
  return std::isinf(most) ? most : most + std::log1p(std::exp(std::min(a, b) - most));
}

}  // namespace

std::string_view CumulativeSum::name() const {
  switch (total) {
    case Total::kSum: return "CumulativeSum";
    case Total::kProduct: return "CumulativeProduct";
    case Total::kLogSumExp: return "CumulativeLogSumExp";
  }
  __builtin_unreachable();
}

TensorType CumulativeSum::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_indices(1);
  in.expect_one_element(1);
  if (in.dtype(0) == DType::kBool) throw invalid("takes numbers, got bool");
  if (total == Total::kLogSumExp && !is_float(in.dtype(0))) throw invalid("takes floats, got {}", in.dtype(0));
  if (in.known(1)) axis(in);
  return in.type(0);
}

size_t CumulativeSum::axis(const Operands& in) { return normalize_axis(read_integer(in[1], 0), in.rank(0)); }

void CumulativeSum::accumulate(const Lines& lines) const {
  const auto with = [&](int empty, auto combine) {
    if (is_float(lines.dtype)) return scan<double>(*this, lines, empty, combine);
    scan<uint64_t>(*this, lines, empty, combine);
  };
  switch (total) {
    case Total::kSum: return with(0, [](auto a, auto b) { return a + b; });
    case Total::kProduct: return with(1, [](auto a, auto b) { return a * b; });
    case Total::kLogSumExp: return scan(*this, lines, -std::numeric_limits<double>::infinity(), log_add_exp);
  }
}

void CumulativeSum::evaluate(const Operands& in, Tensor& out) const {
  const auto [outer, length, inner] = around_axis(in.shape(0), axis(in));
  const auto bytes = static_cast<int64_t>(size_of(out.dtype()));
  Checkpoints checkpoints;
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t line = 0; line < inner; line += Lines::kMaxWidth) {
      const int64_t first = (i * length * inner + line) * bytes;
      const int64_t width = std::min(Lines::kMaxWidth, inner - line);
      accumulate({out.dtype(), in[0].data() + first, out.data() + first, length, inner, width});
      checkpoints.after(length * width);
    }
  }
}

}  // namespace halfpixel
