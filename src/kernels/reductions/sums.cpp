// The sum of each line, or of its squared deviations.
#include "kernels/sums.hpp"

#include "kernels/reductions/columns.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

template <bool kSquares>
HWY_INLINE Vec term(Vec x, Vec centre) {
  return kSquares ? mul(sub(x, centre), sub(x, centre)) : x;
}

template <bool kSquares>
void sum_rows(const Lines& lines, const SumArgs& args, float* sums) {
  for (int64_t i = 0; i < lines.count; ++i) {
    const Vec centre = args.centres != nullptr ? splat(args.centres[i]) : zero();
    const double sum =
        sum_of_row(lines.row(i), lines.length, [&](Vec x) HALFPIXEL_INLINE { return term<kSquares>(x, centre); });
    sums[i] = static_cast<float>(sum * args.scale);
  }
}

template <bool kSquares>
void sum_columns(const Lines& lines, const SumArgs& args, float* sums) {
  const auto add = [&](WideSum& sum, const float* from, int64_t count, int64_t column, const auto& read)
                       HALFPIXEL_INLINE {
                         const bool has_centres = kSquares && args.centres != nullptr;
                         const Vec centre = has_centres ? read(args.centres + column) : zero();
                         sum.add(from, lines.input.stride, count,
                                 [&](const float* at) HALFPIXEL_INLINE { return term<kSquares>(read(at), centre); });
                       };
  sweep_columns(lines, WideSum(), add, [&](const WideSum& sum, int64_t column, FirstLanes lanes) HALFPIXEL_INLINE {
    lanes.store(sum.lanes(args.scale), sums + column);
  });
}

}  // namespace

void sum_lines(const Lines& given, const SumArgs& args, float* sums) {
  const Lines lines = given;
#ifndef HALFPIXEL_FLOAT16
  if (lines.are_rows) return args.squares ? sum_rows<true>(lines, args, sums) : sum_rows<false>(lines, args, sums);
  if (args.squares) return sum_columns<true>(lines, args, sums);
#endif
  sum_columns<false>(lines, args, sums);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
