#include <gtest/gtest.h>

#include <cmath>

#include "backends/cpu/cpu.hpp"
#include "core/elements.hpp"
#include "halfpixel/error.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/cumulative_sum.hpp"
#include "ops/gather.hpp"
#include "ops/generate.hpp"
#include "ops/grid_sample.hpp"
#include "ops/indexed.hpp"
#include "ops/non_max_suppression.hpp"
#include "ops/pad.hpp"
#include "ops/rearrange.hpp"
#include "ops/resize.hpp"
#include "ops/roi_align.hpp"
#include "ops/roi_pool.hpp"
#include "ops/top_k.hpp"
#include "support/backends.hpp"
#include "support/random_nodes.hpp"

namespace halfpixel::test {
namespace {

using enum DType;

ValueId feed(RandomGraph& g, const Tensor& values) { return g.input(type_of(g.inputs.emplace_back(values))); }

DType any_type(RandomGraph& g) {
  return g.pick({kFloat32, kFloat32, kInt8, kUint8, kFloat16, kInt32, kInt64, kFloat64});
}

ValueId any_values(RandomGraph& g, DType dtype, const Shape& shape, float largest = 100) {
  return feed(g, g.floats(shape, -largest, largest).cast(dtype));
}

// Short axes, but for one or two that are longer than a vector, or than a tile.
Shape uneven_shape(RandomGraph& g, int64_t rank) {
  Shape shape = Shape::filled(rank, 0);
  for (int64_t& length : shape) length = g.between(1, 4);
  shape[g.between(0, rank - 1)] = g.between(1, 40);
  shape[g.between(0, rank - 1)] = g.between(1, shape.element_count() < 100 ? 600 : 20);
  return shape;
}

// Element i of each row is for an axis of lengths[i].
ValueId any_indices(RandomGraph& g, const Shape& shape, const Shape& lengths) {
  Tensor indices(g.pick({kInt32, kInt64}), shape);
  for (int64_t i = 0; i < shape.element_count(); ++i) {
    const int64_t length = lengths[i % lengths.size()];
    write_integer(indices, i, g.between(-length, length - 1));
  }
  return g.one_in(4) ? g.constant(indices) : feed(g, indices);
}

// For GatherElements or ScatterElements. They may be repeats of fewer.
ValueId element_indices(RandomGraph& g, const Shape& x, int64_t axis) {
  Shape shape = x;
  for (int64_t& length : shape) length = g.one_in(4) ? g.between(1, length) : length;
  shape[axis] = g.between(1, x[axis] + 2);
  if (g.one_in(2)) return any_indices(g, shape, {x[axis]});
  Shape source = shape;
  for (int64_t& length : source) length = g.one_in(2) ? 1 : length;
  return g.add(Expand{}, {any_indices(g, source, {x[axis]}), g.ints(shape)});
}

TEST(CpuMovement, ElementsOfEverySize) {
  expect_cpu_matches_reference({.seeds = 600, .tolerance = 0, .kernel = "on rearrange"}, [](RandomGraph& g) {
    const ValueId x = any_values(g, any_type(g), uneven_shape(g, g.between(1, 4)));
    const ValueId moved = random_movement(g, x);
    return std::vector{moved, random_movement(g, moved), transpose(g, x, g.permutation(g.rank(x)))};
  });
}

TEST(CpuMovement, PermutationsInARow) {
  expect_cpu_matches_reference({.tolerance = 0, .kernel = "on rearrange"}, [](RandomGraph& g) {
    Shape shape = Shape::filled(4, 0);
    for (int64_t& length : shape) length = g.pick({2, 3, 4, 6, 8, 12});
    ValueId x = any_values(g, any_type(g), shape);
    for (int64_t count = g.between(2, 4); count > 0; --count) {
      const Shape now = g.shape(x);
      const TileOrder order = g.pick({TileOrder::kTileMajor, TileOrder::kChannelMajor});
      if (now[3] % 4 == 0 && g.one_in(2)) {
        x = g.add(DepthToSpace{2, order}, {x});
      } else if (now[1] % 2 == 0 && now[2] % 2 == 0 && g.one_in(2)) {
        x = g.add(SpaceToDepth{2, order}, {x});
      } else {
        x = transpose(g, x, g.permutation(4));
      }
    }
    return std::vector{x};
  });
}

TEST(CpuMovement, HalvesThatAreOnlyMovedStayNarrow) {
  const auto make = [](RandomGraph& g) {
    const DType dtype = g.pick({kFloat16, kBfloat16});
    const auto widened = [&](int64_t rows) { return cast(g, any_values(g, dtype, {rows, 6}), kFloat32); };
    const ValueId joined = g.add(Concat{0}, {widened(5), widened(1)});
    return std::vector{cast(g, g.add(ScatterND{}, {joined, any_indices(g, {2, 1}, {6}), widened(2)}), dtype)};
  };
  expect_cpu_matches_reference({.seeds = 10, .tolerance = 0, .kernel = "on scatter"}, make);
  RandomGraph g(0);
  const ValueIds outputs = make(g);
  WeightCache weights;
  const auto backend = make_cpu_backend(cpu::preferred_machine(), {});
  for (const StepProfile& step : backend->compile(std::move(g).finish(outputs), weights)->steps())
    EXPECT_NE(step.op, "Cast");
}

// As Col2Im is imported.
TEST(CpuMovement, BlocksAreAddedIntoImages) {
  expect_cpu_matches_reference({.seeds = 100, .kernel = "OverlapAdd"}, [](RandomGraph& g) {
    Shape columns = {g.between(1, 3), 1};
    Shape block = {1};
    Window window;
    for (int64_t axes = g.between(1, 3); axes > 0; --axes) {
      columns.push_back(g.between(3, axes == 1 ? 20 : 5));
      block.push_back(g.between(1, 3));
      columns[1] *= block.back();
      window.strides.push_back(g.between(1, 3));
      window.dilations.push_back(g.between(1, 2));
      window.pads_begin.push_back(g.between(0, 1));
      window.pads_end.push_back(g.between(0, 1));
    }
    block.push_back(columns[1]);
    Tensor identity(kFloat32, block);
    for (int64_t tap = 0; tap < columns[1]; ++tap) write_real(identity, tap * (columns[1] + 1), 1);
    const ValueId x = transpose(g, g.random_input(columns), to_channels_last(columns.size()));
    return std::vector{g.add(ConvTranspose{window}, {x, g.constant(identity)})};
  });
}

TEST(CpuResize, AnyType) {
  expect_cpu_matches_reference({.seeds = 400, .tolerance = 0, .kernel = "on wide resample"}, [](RandomGraph& g) {
    const ValueId x = any_values(g, g.pick({kInt16, kInt32, kInt64, kFloat64, kInt8}), g.random_shape(2, 4), 30000);
    const Shape axes = g.permutation(g.rank(x)).slice(0, g.between(1, std::min<int64_t>(std::ssize(g.shape(x)), 3)));
    if (axes.size() != 2 || !is_integer(g.dtype(x)) || g.one_in(2)) return std::vector{random_resize(g, x, axes)};
    const Resize op = {.axes = axes, .filter = Resize::Filter::kLinear, .arithmetic = Resize::Arithmetic::kFixed10};
    return std::vector{g.add(op, {x, kAbsent, g.ints({g.between(1, 12), g.between(1, 12)})})};
  });
}

TEST(CpuMovement, PadsOfEveryMode) {
  using enum Pad::Mode;
  expect_cpu_matches_reference({.seeds = 500, .tolerance = 0, .kernel = "on copy"}, [](RandomGraph& g) {
    Shape shape = Shape::filled(g.between(1, 4), 0);
    for (int64_t& length : shape) length = g.between(1, 7);
    Shape amounts = Shape::filled(2 * shape.size(), 0);
    for (size_t i = 0; i < amounts.size(); ++i)
      amounts[i] = g.one_in(2) ? 0 : g.between(-(shape[i % shape.size()] - 1) / 2, shape.size() < 3 ? 20 : 3);
    const DType dtype = any_type(g);
    const ValueId x = any_values(g, dtype, shape);
    const ValueId value = g.one_in(2) ? any_values(g, dtype, {}) : g.one_in(2) ? g.scalar(dtype, 7) : kAbsent;
    const Pad op{g.pick({kConstant, kEdge, kReflect, kSymmetric, kWrap})};
    return std::vector{g.add(op, {g.one_in(2) ? x : binary(g, Binary::Kind::kMax, x, x), g.ints(amounts), value})};
  });
}

TEST(CpuIndexing, Gathers) {
  expect_cpu_matches_reference({.seeds = 500, .tolerance = 0, .kernel = "on gather"}, [](RandomGraph& g) {
    const int64_t rank = g.between(1, 4);
    const Shape shape = uneven_shape(g, rank);
    const int64_t axis = g.between(0, rank - 1);
    const ValueId x = any_values(g, any_type(g), shape);
    const int64_t most = std::min<int64_t>(300, 1 + 8000 * shape[axis] / shape.element_count());
    const Shape listed = g.one_in(4) ? Shape{} : Shape{g.between(1, g.pick<int64_t>({3, most}))};
    const Shape named = shape.slice(axis, g.between(axis + 1, rank));
    Shape rows = shape.slice(0, axis);
    rows.append(listed);
    rows.push_back(std::ssize(named));
    return std::vector{g.add(Gather{axis}, {x, any_indices(g, listed, {shape[axis]})}),
                       g.add(GatherElements{axis}, {x, element_indices(g, shape, axis)}),
                       g.add(GatherND{axis}, {x, any_indices(g, rows, named)})};
  });
}

TEST(CpuIndexing, SlicesLongerThanATile) {
  expect_cpu_matches_reference({.seeds = 3, .tolerance = 0, .kernel = "on scatter"}, [](RandomGraph& g) {
    const int64_t length = g.between(8200, 20000);
    const ValueId x = any_values(g, kInt64, {3, length});
    const ValueId updates = any_values(g, kInt64, {4, length});
    return std::vector{g.add(Gather{0}, {x, any_indices(g, {4}, {3})}),
                       g.add(ScatterND{ScatterUpdate::kAdd}, {x, any_indices(g, {4, 1}, {3}), updates})};
  });
}

// Many updates land on one place, so their order shows.
TEST(CpuIndexing, Scatters) {
  using enum ScatterUpdate;
  expect_cpu_matches_reference({.seeds = 500, .tolerance = 0, .kernel = "on scatter"}, [](RandomGraph& g) {
    const int64_t rank = g.between(1, 4);
    const Shape shape = uneven_shape(g, rank);
    const int64_t axis = g.between(0, rank - 1);
    const DType dtype = any_type(g);
    const ScatterUpdate update = g.pick({kReplace, kReplace, kAdd, kMul, kMin, kMax});
    const ValueId x = g.one_in(4)
                          ? g.add(Expand{}, {g.scalar(dtype, static_cast<double>(g.between(0, 1))), g.ints(shape)})
                          : any_values(g, dtype, shape);
    const ValueId elements = element_indices(g, shape, axis);
    Shape slices = shape.slice(axis, rank);
    slices[0] = g.between(1, std::min<int64_t>(300, 1 + 8000 / product(shape, axis + 1, rank)));
    const ValueId rows = any_indices(g, {slices[0], axis + 1}, shape.slice(0, axis + 1));
    return std::vector{g.add(ScatterElements{axis, update}, {x, elements, any_values(g, dtype, g.shape(elements))}),
                       g.add(ScatterND{update}, {x, rows, any_values(g, dtype, slices)})};
  });
}

// Each bad index is tried in a whole vector, and after the last. Some would pass if they were cut to 32 bits.
TEST(CpuIndexing, AnIndexOutOfRangeIsAnError) {
  for (const int64_t bad : {int64_t{5}, int64_t{-6}, int64_t{1} << 32, -(int64_t{1} << 32) - 1, int64_t{INT32_MIN},
                            int64_t{INT32_MAX}, INT64_MIN, INT64_MAX}) {
    for (const int64_t position : {3, 32}) {
      RandomGraph g(0);
      Tensor indices(position == 3 && bad == static_cast<int32_t>(bad) ? kInt32 : kInt64, {33});
      write_integer(indices, position, bad);
      g.set_name("lookup");
      const ValueId x = g.random_input({5});
      const ValueId y = g.add(Gather{0}, {x, feed(g, indices)});
      const std::vector<Tensor> inputs = g.inputs;
      const Graph graph = std::move(g).finish({y});
      WeightCache weights;
      for (const cpu::Machine& machine : cpu::available_machines()) {
        try {
          run_guarded(*make_cpu_backend(machine, {})->compile(graph, weights), graph, inputs, 1);
          ADD_FAILURE() << bad << " passed on " << machine.name;
        } catch (const Error& error) {
          const std::string message = error.what();
          EXPECT_NE(message.find("index " + std::to_string(bad) + " is out of range"), message.npos) << message;
          EXPECT_NE(message.find("lookup"), message.npos) << message;
        }
      }
    }
  }
}

TEST(CpuIndexing, RunningTotals) {
  using enum CumulativeSum::Total;
  expect_cpu_matches_reference({.tolerance = 1e-6, .kernel = "on scan"}, [](RandomGraph& g) {
    const int64_t rank = g.between(1, 3);
    const ValueId x = any_values(g, any_type(g), g.one_in(100) ? Shape::filled(1, 20000) : uneven_shape(g, rank));
    const CumulativeSum op = {g.one_in(3), g.one_in(3), g.pick({kSum, kSum, kProduct})};
    return std::vector{g.add(op, {x, g.ints({g.between(0, static_cast<int64_t>(g.rank(x)) - 1)})})};
  });
}

TEST(CpuIndexing, RunningLogSumExp) {
  expect_cpu_matches_reference({.seeds = 100, .tolerance = 1e-6, .kernel = "on scan"}, [](RandomGraph& g) {
    const float spread = g.pick({1.0F, 1000.0F});
    Tensor values = g.floats(uneven_shape(g, 2), -spread, spread);
    for (float& value : values.values<float>()) {
      if (g.one_in(100)) value = g.pick({-INFINITY, -INFINITY, -INFINITY, INFINITY, NAN});
    }
    const CumulativeSum op = {g.one_in(4), g.one_in(2), CumulativeSum::Total::kLogSumExp};
    return std::vector{g.add(op, {feed(g, values), g.ints({g.between(0, 1)})})};
  });
}

// Whole coordinates make boxes that touch, have no area, or overlap by exactly the limit.
TEST(CpuIndexing, Suppression) {
  expect_cpu_matches_reference({.seeds = 150, .tolerance = 0, .kernel = "on suppress"}, [](RandomGraph& g) {
    const int64_t count = g.between(1, 150);
    Tensor boxes = g.floats({1, count, 4}, 0, g.pick({6.0F, 100.0F})).cast(kInt32).cast(kFloat32);
    if (g.one_in(4)) boxes.values<float>()[g.between(0, 4 * count - 1)] = NAN;
    const NonMaxSuppression op = {g.pick({NonMaxSuppression::Form::kCorners, NonMaxSuppression::Form::kAnyCorners}),
                                  g.pick({Edges::kOpen, Edges::kClosed, Edges::kPixels})};
    const ValueId corners = feed(g, boxes);
    const ValueId scores = g.random_input({1, 2, count});
    return g.add_node(op, {corners, scores, kAbsent, g.scalar(kFloat32, g.pick({0.0, 0.25, 0.5}))});
  });
}

TEST(CpuIndexing, NoiseDoesNotDependOnTheThreads) {
  expect_cpu_matches_reference({.seeds = 10, .tolerance = 0, .kernel = "on noise"}, [](RandomGraph& g) {
    return std::vector{g.add(Noise{g.one_in(2), 5}, {g.ints({g.between(1, 9000)})})};
  });
}

TEST(CpuIndexing, TopKWithTiesAndSpecialValues) {
  expect_cpu_matches_reference({.seeds = 400, .tolerance = 0, .kernel = "on select"}, [](RandomGraph& g) {
    const int64_t length = g.between(1, g.pick<int64_t>({20, 200, 1500}));
    const float spread = g.pick({2.0F, 100.0F, 4e9F});
    Tensor values = g.floats({g.between(1, 3), length}, -spread, spread);
    for (float& value : values.values<float>().first(g.one_in(2) ? 0 : length))
      value = g.one_in(4) ? g.pick({NAN, -NAN, INFINITY, -INFINITY, 0.0F, -0.0F}) : value;
    values = values.cast(g.one_in(5) ? g.pick({kUint32, kUint64}) : any_type(g));
    // These differ only in bits that a float32 lacks.
    for (int64_t i = 0; values.dtype() == kInt64 && spread == 100 && i < length; ++i)
      values.values<int64_t>()[i] ^= int64_t{1} << 40;
    const int64_t k = g.between(1, g.one_in(2) ? length : std::min<int64_t>(length, 10));
    return g.add_node(TopK{g.one_in(2)}, {feed(g, values), g.ints({k})});
  });
}

// The last part of a row may be shorter than k.
TEST(CpuIndexing, TopKOfRowsSearchedInParts) {
  expect_cpu_matches_reference({.seeds = 6, .tolerance = 0, .kernel = "on select"}, [](RandomGraph& g) {
    const ValueId x = any_values(g, g.pick({kFloat32, kInt32, kInt64}), {g.pick({(1 << 17) + 3, 280000})}, 20000);
    return g.add_node(TopK{g.one_in(2)}, {x, g.ints({g.pick({7, 300})})});
  });
}

TEST(CpuSampling, Grids) {
  using enum GridSample::Filter;
  using enum GridSample::Outside;
  expect_cpu_matches_reference({.kernel = "on sample"}, [](RandomGraph& g) {
    const int64_t axes = g.pick({1, 2, 2, 3});
    Shape x = {g.between(1, 2)};
    Shape grid = x;
    for (int64_t axis = 0; axis < axes; ++axis) {
      x.push_back(g.between(1, 9));
      grid.push_back(g.between(1, axes == 3 ? 4 : 12));
    }
    x.push_back(g.channels());
    grid.push_back(axes);
    const GridSample op = {g.pick({kNearest, kLinear, kCubic}), g.pick({kZero, kEdge, kReflect}), g.one_in(2)};
    const float reach = g.pick({1.0F, 1.5F, 6.0F});
    Tensor points = g.floats(grid, -reach, reach);
    for (float& point : points.values<float>()) {
      if (g.one_in(10)) point = g.pick({-1.0F, 0.0F, 1.0F});
      if (op.filter != kCubic && g.one_in(20)) point = g.pick({NAN, INFINITY, -INFINITY, 1e9F});
    }
    const ValueId image = g.random_operand(x);
    return std::vector{g.add(op, {image, feed(g, points)})};
  });
}

TEST(CpuSampling, Boxes) {
  using enum RoiAlign::Pooling;
  expect_cpu_matches_reference({.seeds = 200, .kernel = "on sample"}, [](RandomGraph& g) {
    const ValueId x = g.random_operand({2, g.between(1, 12), g.between(1, 12), g.channels()});
    const int64_t count = g.between(1, 4);
    const ValueId boxes = feed(g, g.floats({count, 4}, -5, 20));
    const ValueId images = feed(g, g.floats({count}, 0, 1.9F).cast(g.pick({kInt32, kInt64})));
    const RoiAlign align = {g.between(1, 3), g.between(1, 3), g.pick({1.0F, 0.5F}),
                            g.one_in(2),     g.between(0, 3), g.pick({kAverage, kLargestTerm})};
    const ValueId numbered = g.add(Concat{1}, {reshape(g, cast(g, images, kFloat32), {count, 1}), boxes});
    return std::vector{g.add(align, {x, boxes, images}),
                       g.add(RoiPool{align.height, align.width, align.scale}, {x, numbered})};
  });
}

}  // namespace
}  // namespace halfpixel::test
