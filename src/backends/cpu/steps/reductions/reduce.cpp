// Steps that work along one axis: reductions, ArgMax and Softmax.
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"
#include "ops/softmax.hpp"

namespace halfpixel::cpu {
namespace {

// [outer, length, inner] to [outer, inner]. The input port's rows are `length` pixels of `inner` channels or, if inner
// is 1, single pixels of `length` channels.
class ReduceStep final : public Step {
 public:
  ReduceStep(const Kernels& kernels, Reduce::Kind kind, const AroundAxis& x, const Port& from, const Port& to)
      : kernels_(kernels),
        kind_(kind),
        x_(x),
        scale_(kind == Reduce::Kind::kMean ? 1 / static_cast<double>(x.length) : 1) {
    inputs = {from};
    outputs = {to};
    units = x.outer;
    units_are_rows = true;
    cycles = static_cast<double>(x.outer) * (static_cast<double>(x.length * x.inner) / 8 + 20);
  }

  void run(const Task& task) const override {
    const View& out = task.outputs[0];
    for (int64_t y = task.units.begin; y < task.units.end; ++y) {
      const Pixels input = task.inputs[0].pixels(y);
      const Output result = {out.row(y), out.stride, 1, x_.inner};
      if (x_.inner == 1) {
        kernels_.reduce_channels(kind_, input, x_.length, scale_, result);
      } else if (kind_ == Reduce::Kind::kMin || kind_ == Reduce::Kind::kMax) {
        kernels_.pick_pixels(kind_, input, x_.length, result);
      } else {
        kernels_.sum_pixels(input, x_.length, scale_, result);
      }
    }
  }

 private:
  const Kernels& kernels_;
  Reduce::Kind kind_;
  AroundAxis x_;
  double scale_;
};

// The axes to reduce at once, ending with `last`. A large image is reduced across, where its rows can be shared among
// threads, before it is reduced down.
size_t first_of_run(const Shape& shape, const Shape& axes, size_t last) {
  size_t first = last;
  if (shape.size() == 4 && last == 2 && shape.element_count() > 16384) return first;
  while (first > 0 && (contains(axes, first - 1) || shape[first - 1] == 1)) --first;
  return first;
}

class AxisStep : public Step {
 public:
  AxisStep(Lowering& lowering, const Node& node, int64_t axis) {
    const Shape& shape = lowering.graph.shape(node.inputs[0]);
    x = around_axis(shape, normalize_axis(axis, shape.size()));
    inputs = {lowering.read_unsigned(node.inputs[0])};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = x.outer;
    cycles = 2 * static_cast<double>(shape.element_count());
  }

 protected:
  AroundAxis x{};
};

class SoftmaxStep final : public AxisStep {
 public:
  SoftmaxStep(Lowering& lowering, const Node& node)
      : AxisStep(lowering, node, node.op.as<Softmax>()->axis), kernels_(*lowering.machine.kernels) {}

  void run(const Task& task) const override {
    const int64_t first = task.units.begin * x.length * x.inner;
    kernels_.softmax(
        {task.inputs[0].floats() + first, task.outputs[0].floats() + first, task.units.size(), x.length, x.inner});
  }

 private:
  const Kernels& kernels_;
};

template <class T>
class ArgReduceStep final : public AxisStep {
 public:
  ArgReduceStep(Lowering& lowering, const Node& node)
      : AxisStep(lowering, node, node.op.as<ArgReduce>()->axis), op_(*node.op.as<ArgReduce>()) {}

  void run(const Task& task) const override {
    for (int64_t outer = task.units.begin; outer < task.units.end; ++outer) {
      for (int64_t inner = 0; inner < x.inner; ++inner) {
        const T* values = task.inputs[0].row_of<T>(0) + outer * x.length * x.inner + inner;
        task.outputs[0].row_of<int64_t>(0)[outer * x.inner + inner] = search(values);
      }
    }
  }

 private:
  int64_t search(const T* values) const {
    using Signed = decltype(-T{});
    const Signed sign = op_.kind == ArgReduce::Kind::kMax ? 1 : -1;
    Signed best = sign * values[0];
    int64_t best_index = 0;
    for (int64_t i = 1; i < x.length; ++i) {
      const Signed value = sign * values[i * x.inner];
      best_index = (op_.last_of_ties ? value >= best : value > best) ? i : best_index;
      best = value > best ? value : best;
    }
    return best_index;
  }

  ArgReduce op_;
};

}  // namespace

bool lower_reduction(Lowering& lowering, const Node& node, Reduce::Kind kind, const Shape& axes) {
  Shape shape = lowering.graph.shape(node.inputs[0]);
  const auto is_left = [&](int64_t axis) { return shape[axis] > 1; };
  if (kind == Reduce::Kind::kProduct || std::ranges::none_of(axes, is_left)) return false;
  const bool keeps_channels = !contains(axes, std::ssize(shape) - 1);
  const FloatFormat format = keeps_channels ? lowering.format_for(node) : FloatFormat();
  Shape result = shape;
  shape = format.cells(shape);
  std::optional<Port> port;
  for (size_t last = shape.size(); last-- > 0;) {
    if (!contains(axes, last) || shape[last] == 1) continue;
    const size_t first = first_of_run(shape, axes, last);
    const AroundAxis x{product(shape, 0, first), product(shape, first, last + 1),
                       product(shape, last + 1, shape.size())};
    const int64_t channels = x.inner == 1 ? x.length : x.inner;
    const Access access = channels == shape.back() ? kStrided : kDense;
    const Port from = port ? lowering.use(*port, access) : lowering.read(node.inputs[0], access, format);
    std::fill(shape.begin() + first, shape.begin() + last + 1, 1);
    std::fill(result.begin() + first, result.begin() + last + 1, 1);
    port = std::ranges::any_of(axes, is_left) ? lowering.temporary({DType::kFloat32, result}, kDense, format)
                                              : lowering.write(node.outputs[0], kDense, format);
    lowering.emit(
        std::make_unique<ReduceStep>(format.kernels(lowering.machine), kind, x,
                                     from.as_rows(x.inner == 1 ? 1 : x.length, channels), port->as_rows(1, x.inner)),
        node, "reduce");
  }
  return true;
}

bool lower_reduce(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  return lower_reduction(lowering, node, node.op.as<Reduce>()->kind, normalize_axes(in->ints(1), in->rank(0)));
}

bool lower_arg_reduce(Lowering& lowering, const Node& node) {
  if (lowering.graph.dtype(node.inputs[0]) == DType::kFloat32) {
    lowering.emit(std::make_unique<ArgReduceStep<float>>(lowering, node), node, "search");
  } else {
    lowering.emit(std::make_unique<ArgReduceStep<uint8_t>>(lowering, node), node, "search");
  }
  return true;
}

bool lower_softmax(Lowering& lowering, const Node& node) {
  if (node.op.as<Softmax>()->log) return false;
  lowering.emit(std::make_unique<SoftmaxStep>(lowering, node), node, "softmax");
  return true;
}

}  // namespace halfpixel::cpu
