// Rows that are longer than the kernels' windows, in the ratios and with the flat areas that photos have.
#include "ops/resize.hpp"

#include <gtest/gtest.h>

#include "backends/cpu/cpu.hpp"
#include "ops/rearrange.hpp"
#include "support/backends.hpp"

namespace halfpixel::test {
namespace {

// Runs of equal values give sums that are whole numbers, or just short of them, which is where truncation is decided.
ValueId patchy_input(RandomGraph& g, DType dtype, const Shape& shape) {
  if (dtype == DType::kFloat32) return g.random_input(shape);
  Tensor& bytes = g.inputs.emplace_back(dtype, shape);
  const int64_t odds = g.pick<int64_t>({1, 1, 5, 500});
  int64_t value = 255;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (g.one_in(odds)) value = g.one_in(3) ? 255 * g.between(0, 1) : g.between(0, 255);
    bytes.data()[i] = static_cast<std::byte>(value);
  }
  return g.input(type_of(bytes));
}

struct Lengths {
  int64_t from;
  int64_t to;
};

Lengths random_lengths(RandomGraph& g, int64_t most) {
  if (g.one_in(3)) return {g.between(1, most), g.between(1, most / 2)};
  const auto [from, to] = g.pick<Lengths>({{1, 2}, {1, 4}, {2, 1}, {3, 1}, {6, 1}, {3, 2}, {11, 8}, {1, 1}, {12, 1}});
  const int64_t times = g.between(1, most / std::max(from, to));
  return {from * times, to * times};
}

std::vector<ValueId> long_rows(RandomGraph& g, DType dtype) {
  using enum Resize::Transform;
  const bool is_planar = g.one_in(2);
  const int64_t channels = is_planar ? g.between(1, 2) : g.between(2, 5);
  const Lengths down = random_lengths(g, 12);
  const Lengths across = random_lengths(g, 300 / channels);
  Resize op{.axes = is_planar ? Shape{2, 3} : Shape{1, 2},
            .filter = static_cast<Resize::Filter>(g.between(0, 2)),
            .transform = g.pick({kHalfPixel, kHalfPixel, kAsymmetric, kAlignCorners})};
  op.antialias = op.filter != Resize::Filter::kNearest && g.one_in(5);
  if (size_of(dtype) == 1 && op.filter == Resize::Filter::kLinear && !op.antialias && g.one_in(2))
    op.arithmetic = dtype == DType::kInt8 ? Resize::Arithmetic::kFixed10 : Resize::Arithmetic::kRoundedFloat;
  const Shape shape =
      is_planar ? Shape{1, channels, down.from, across.from} : Shape{1, down.from, across.from, channels};
  return {g.add(op, {patchy_input(g, dtype, shape), kAbsent, g.ints({down.to, across.to})})};
}

TEST(CpuResize, LongRowsOfFloats) {
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on resample"},
                               [](RandomGraph& g) { return long_rows(g, DType::kFloat32); });
}

TEST(CpuResize, LongRowsOfBytes) {
  expect_cpu_matches_reference({.seeds = 500, .kernel = "byte resample"},
                               [](RandomGraph& g) { return long_rows(g, g.one_in(3) ? DType::kInt8 : DType::kUint8); });
}

// A segmenter's last step. Only the small tensor is transposed, so the resize is the last step.
TEST(CpuResize, EnlargesPlanesRatherThanTransposingTheResult) {
  const auto build = [](RandomGraph& g) {
    const ValueId x = g.random_input({g.between(1, 2), g.between(2, 9), g.between(2, 20), g.between(2, 24)});
    const Shape sizes = {g.between(2, 5) * g.shape(x)[1], g.between(2, 5) * g.shape(x)[2] + g.between(0, 1)};
    const Resize op = {.axes = {1, -2}, .filter = g.pick({Resize::Filter::kNearest, Resize::Filter::kLinear})};
    return std::vector{transpose(g, g.add(op, {x, kAbsent, g.ints(sizes)}), to_channels_first(4))};
  };
  expect_cpu_matches_reference({.seeds = 40, .kernel = "resample"}, build);
  RandomGraph g(0);
  const ValueId y = build(g)[0];
  WeightCache weights;
  const auto executable = make_cpu_backend(cpu::available_machines()[0])->compile(std::move(g).finish({y}), weights);
  EXPECT_EQ(executable->steps().back().op, "Resize");
}

TEST(CpuResize, DoubledPlanes) {
  expect_cpu_matches_reference({.seeds = 100, .kernel = "into a ring"}, [](RandomGraph& g) {
    const DType dtype = g.pick({DType::kFloat32, DType::kUint8, DType::kInt8});
    Shape sizes = {g.between(1, 9), g.between(1, 100)};
    ValueId x = patchy_input(g, dtype, {g.between(1, 3), sizes[0], sizes[1], 1});
    for (int64_t times = g.between(1, 3); times > 0; --times) {
      sizes = {2 * sizes[0], 2 * sizes[1]};
      x = g.add(Resize{.axes = {1, 2}}, {x, kAbsent, g.ints(sizes)});
    }
    return std::vector{x};
  });
}

}  // namespace
}  // namespace halfpixel::test
