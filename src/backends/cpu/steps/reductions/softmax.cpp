// Softmax and ArgMax, along any axis.
#include "ops/softmax.hpp"

#include "backends/cpu/steps/reductions/line_step.hpp"
#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

AroundAxis lines_of(const Lowering& lowering, const Node& node) {
  const Shape& shape = lowering.graph.shape(node.inputs[0]);
  return around_axis(shape, normalize_axis(node.op.axis(), shape.size()));
}

Port read_lines(Lowering& lowering, const Node& node) {
  return lowering.read(node.inputs[0], access_to_lines(lines_of(lowering, node), lowering.graph.shape(node.inputs[0])));
}

class SoftmaxStep final : public LineStep {
 public:
  SoftmaxStep(Lowering& lowering, const Node& node)
      : LineStep(*lowering.machine.kernels, lines_of(lowering, node), read_lines(lowering, node)),
        takes_log_(node.op.as<Softmax>()->log) {
    outputs = {lowering.write(node.outputs[0], kDense).as_rows(inputs[0].width, inputs[0].channels)};
    cycles *= 6;
  }

 private:
  void run_lines(const Task& task, const Lines& lines, int64_t outer, int64_t inner) const override {
    const View& out = task.outputs[0];
    if (lines.are_rows || x.inner > 1)
      return kernels.softmax_lines(lines, takes_log_, out.row(outer) + inner, out.stride);
    kernels.softmax_lines(lines, takes_log_, task.scratch_floats(), lines.input.stride);
    kernels.transpose(lines.input, x.length, {out.row(outer), out.stride, lines.count, x.length});
  }

  bool takes_log_;
};

// Rows of two, as a detector's or a segmenter's scores often are.
class PairSoftmax final : public Step {
 public:
  PairSoftmax(Lowering& lowering, const Node& node) : kernel_(lowering.machine.kernels->softmax_pairs) {
    inputs = {lowering.read(node.inputs[0], kDenseExact)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = lines_of(lowering, node).outer;
    cycles = 2 * static_cast<double>(units);
  }

  void run(const Task& task) const override {
    const int64_t first = 2 * task.units.begin;
    kernel_(task.inputs[0].floats() + first, task.units.size(), task.outputs[0].floats() + first);
  }

 private:
  decltype(Kernels::softmax_pairs) kernel_;
};

class SearchStep final : public LineStep {
 public:
  SearchStep(Lowering& lowering, const Node& node)
      : LineStep(*lowering.machine.kernels, lines_of(lowering, node), read_lines(lowering, node)),
        op_(*node.op.as<ArgReduce>()) {
    outputs = {lowering.write(node.outputs[0], kDense).as_rows(1, x.inner)};
    cycles *= 2;
  }

 private:
  void run_lines(const Task& task, const Lines& lines, int64_t outer, int64_t inner) const override {
    kernels.search_lines(lines, op_, task.outputs[0].row_of<int64_t>(outer) + inner);
  }

  ArgReduce op_;
};

// Integers are searched in plain loops.
template <class T>
class IntegerSearch final : public Step {
 public:
  IntegerSearch(Lowering& lowering, const Node& node) : op_(*node.op.as<ArgReduce>()), x_(lines_of(lowering, node)) {
    inputs = {lowering.read_unsigned(node.inputs[0], kDenseExact)};
    outputs = {lowering.write(node.outputs[0], kDense)};
    units = x_.outer;
    cycles = 2 * static_cast<double>(x_.outer * x_.length * x_.inner);
  }

  void run(const Task& task) const override {
    for (int64_t outer = task.units.begin; outer < task.units.end; ++outer) {
      for (int64_t inner = 0; inner < x_.inner; ++inner) {
        const T* values = task.inputs[0].row_of<T>(0) + outer * x_.length * x_.inner + inner;
        task.outputs[0].row_of<int64_t>(0)[outer * x_.inner + inner] = search(values);
      }
    }
  }

 private:
  // Inverting the bits reverses the order.
  int64_t search(const T* values) const {
    const int64_t invert = op_.kind == ArgReduce::Kind::kMax ? 0 : -1;
    int64_t best = values[0] ^ invert;
    int64_t best_index = 0;
    for (int64_t i = 1; i < x_.length; ++i) {
      const int64_t value = values[i * x_.inner] ^ invert;
      best_index = (op_.last_of_ties ? value >= best : value > best) ? i : best_index;
      best = std::max(best, value);
    }
    return best_index;
  }

  ArgReduce op_;
  AroundAxis x_;
};

std::unique_ptr<Step> make_search(Lowering& lowering, const Node& node) {
  switch (lowering.graph.dtype(node.inputs[0])) {
    case DType::kFloat32: return std::make_unique<SearchStep>(lowering, node);
    case DType::kInt8:
    case DType::kUint8: return std::make_unique<IntegerSearch<uint8_t>>(lowering, node);
    case DType::kInt32: return std::make_unique<IntegerSearch<int32_t>>(lowering, node);
    case DType::kInt64: return std::make_unique<IntegerSearch<int64_t>>(lowering, node);
    default: return nullptr;
  }
}

}  // namespace

bool lower_arg_reduce(Lowering& lowering, const Node& node) {
  if (lines_of(lowering, node).length > INT32_MAX) return false;
  std::unique_ptr<Step> step = make_search(lowering, node);
  if (step == nullptr) return false;
  lowering.emit(std::move(step), node, "search");
  return true;
}

bool lower_softmax(Lowering& lowering, const Node& node) {
  const AroundAxis x = lines_of(lowering, node);
  if (x.length == 2 && x.inner == 1 && !node.op.as<Softmax>()->log) {
    lowering.emit(std::make_unique<PairSoftmax>(lowering, node), node, "softmax");
  } else {
    lowering.emit(std::make_unique<SoftmaxStep>(lowering, node), node, "softmax");
  }
  return true;
}

}  // namespace halfpixel::cpu
