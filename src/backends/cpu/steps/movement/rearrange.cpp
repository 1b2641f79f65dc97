// Transposes, slices and the like, for float32 and for bytes.
#include "ops/rearrange.hpp"

#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// Shorter runs of consecutive elements are gathered instead.
constexpr int64_t kMinRun = 8;
// The most elements in one gathered line. The lines of the cache that it touches must last until they are all used.
constexpr int64_t kMaxLine = 128;

// Each kernel call makes `repeats_` lines, stepping along one axis. A line is a run of consecutive elements or, failing
// that, the last few axes gathered by a table. A unit is one index of the remaining axes.
class StridedCopy final : public Step {
 public:
  StridedCopy(const Kernels& kernels, const StridedRead& read, bool of_bytes)
      : kernels_(kernels), of_bytes_(of_bytes), offset_(read.offset) {
    const Shape out_strides = dense_strides(read.extents);
    for (size_t i = 0; i < read.extents.size(); ++i)
      outer_.push_back({read.extents[i], read.strides[i], out_strides[i]});
    if (outer_.back().from == 1 && outer_.back().extent >= kMinRun) {
      line_ = outer_.back().extent;
      outer_.pop_back();
    } else if (!of_bytes && outer_.back().extent >= kMinRun && std::ranges::any_of(outer_, is_long_run)) {
      transposed_step_ = outer_.back().from;
      line_ = outer_.back().extent;
      outer_.pop_back();
    } else {
      make_table();
    }
    choose_repeated_axis();
    for (const Axis& axis : outer_) units *= axis.extent;
    cycles = static_cast<double>(read.extents.element_count()) * (table_.empty() ? 0.25 : 1);
  }

  void run(const Task& task) const override {
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      int64_t from = offset_;
      int64_t to = 0;
      int64_t line = line_;
      int64_t rest = unit;
      for (auto axis = outer_.rbegin(); axis != outer_.rend(); rest /= axis->extent, ++axis) {
        const int64_t index = rest % axis->extent;
        from += index * axis->from;
        to += index * axis->to;
        if (axis->last_line > 0 && index + 1 == axis->extent) line = axis->last_line;
      }
      const int32_t* table = table_.empty() ? nullptr : line == line_ ? table_.data() : last_table_.data();
      if (of_bytes_) {
        copy_bytes(task.inputs[0].data + from, table, task.outputs[0].data + to, line);
        continue;
      }
      const Pixels input{task.inputs[0].floats() + from, repeated_.from};
      const Output out{task.outputs[0].floats() + to, repeated_.to, repeated_.extent, line};
      if (transposed_step_) {
        kernels_.transpose({input.data, *transposed_step_}, line, out);
      } else {
        table != nullptr ? kernels_.gather(input, table, out) : kernels_.copy(input, out);
      }
    }
  }

  bool is_exact() const { return of_bytes_ || transposed_step_ || !table_.empty(); }

 private:
  struct Axis {
    int64_t extent = 1;
    int64_t from = 0;
    int64_t to = 0;
    int64_t last_line = 0;  // For an axis that counts the pieces of a longer one, if its last piece is short.
  };

  static bool is_long_run(const Axis& axis) { return axis.from == 1 && axis.extent >= kMinRun; }

  void copy_bytes(const std::byte* from, const int32_t* table, std::byte* to, int64_t line) const {
    const Axis axis = repeated_;
    for (int64_t left = axis.extent; left > 0; --left, from += axis.from, to += axis.to) {
      if (table == nullptr) {
        std::copy_n(from, line, to);
      } else {
        for (int64_t i = 0; i < line; ++i) to[i] = from[table[i]];
      }
    }
  }

  // Takes axes from the end while they fit in a line, and then a piece of the next.
  void make_table() {
    Shape extents;
    Shape strides;
    int64_t last_line = 0;
    while (!outer_.empty() && line_ * 2 <= kMaxLine) {
      Axis& axis = outer_.back();
      const int64_t taken = std::min(axis.extent, kMaxLine / line_);
      extents.push_back(taken);
      strides.push_back(axis.from);
      if (taken == axis.extent) {
        outer_.pop_back();
      } else {
        last_line = axis.extent % taken * line_;
        axis = {ceil_div(axis.extent, taken), axis.from * taken, axis.to * taken, last_line};
      }
      line_ *= taken;
    }
    std::ranges::reverse(extents);
    std::ranges::reverse(strides);
    for_each_index(extents, [&](const Shape& index, int64_t /*position*/) {
      table_.push_back(static_cast<int32_t>(dot(index, strides)));
    });
    // Spare lanes read the line's first element.
    last_table_.assign(table_.begin(), table_.begin() + last_line);
    table_.resize(round_up(line_, kernels_.lanes));
    last_table_.resize(round_up(last_line, kernels_.lanes));
  }

  // The axis that moves least in the input, so that what one line brings into the cache serves the next. Runs use
  // whole cache lines anyway, and there a short axis would only make for many calls.
  void choose_repeated_axis() {
    const auto distance = [&](const Axis& axis) -> int64_t {
      constexpr int64_t kFewLines = 4;
      if (table_.empty() && !transposed_step_ && axis.extent < kFewLines) return INT64_MAX - 1;
      return axis.last_line > 0 || (transposed_step_ && !is_long_run(axis)) ? INT64_MAX : std::abs(axis.from);
    };
    const auto nearest = std::ranges::min_element(outer_, {}, distance);
    if (nearest == outer_.end() || nearest->last_line > 0) return;
    repeated_ = *nearest;
    outer_.erase(nearest);
  }

  const Kernels& kernels_;
  bool of_bytes_;
  int64_t offset_;
  std::vector<Axis> outer_;
  Axis repeated_;
  int64_t line_ = 1;
  std::optional<int64_t> transposed_step_;  // Between the elements of a line, where the repeated axis is a run instead.
  std::vector<int32_t> table_;
  std::vector<int32_t> last_table_;
};

// Then float16 can be moved as if each cell were a float.
bool moves_whole_cells(const Graph& graph, const Node& node, const StridedRead& read) {
  const auto has_no_padding = [&](ValueId id) { return extents_of(graph.shape(id)).channels % kHalfLanes == 0; };
  const auto is_even = [](int64_t number) { return number % 2 == 0; };
  return has_no_padding(node.inputs[0]) && has_no_padding(node.outputs[0]) && read.strides.back() == 1 &&
         is_even(read.extents.back()) && is_even(read.offset) &&
         std::all_of(read.strides.begin(), read.strides.end() - 1, is_even);
}

}  // namespace

Port read_expanded(Lowering& lowering, const Node& node, ValueId operand) {
  const Shape& shape = lowering.graph.shape(node.outputs[0]);
  const StridedRead read = coalesce({shape, broadcast_strides(lowering.graph.shape(operand), shape.size())});
  auto step = std::make_unique<StridedCopy>(*lowering.machine.kernels, read, true);
  const Port expanded = lowering.temporary({DType::kUint8, shape}, kDense);
  step->inputs = {lowering.read_unsigned(operand, kDenseExact)};
  step->outputs = {expanded};
  lowering.emit(std::move(step), node, "rearrange");
  return lowering.use(expanded, kDense);
}

bool lower_rearrange(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  StridedRead read = coalesce(read_of(node.op, in));
  const bool is_half = lowering.format_for(node).is_half() && moves_whole_cells(lowering.graph, node, read);
  if (is_half) {
    read.offset /= 2;
    read.extents.back() /= 2;
    for (size_t axis = 0; axis + 1 < read.strides.size(); ++axis) read.strides[axis] /= 2;
  }
  auto step = std::make_unique<StridedCopy>(*lowering.machine.kernels, read, size_of(in->dtype(0)) == 1);
  const Access access = step->is_exact() ? kDenseExact : kDense;
  const ValueId x = node.inputs[0];
  const ValueId y = node.outputs[0];
  step->inputs = {is_half ? lowering.read(x, access, FloatFormat::half()) : lowering.read_unsigned(x, access)};
  step->outputs = {is_half ? lowering.write(y, kDense, FloatFormat::half()) : lowering.write_unsigned(y)};
  lowering.emit(std::move(step), node, "rearrange");
  return true;
}

}  // namespace halfpixel::cpu
