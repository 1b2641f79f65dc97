// Resizing of any type, on any axes, and with a fill. A unit is a line along the last resized axis, whose pixels are
// the axes after it. Sums are in double and in the reference's order, so they have its bits.
#include "backends/cpu/steps/resize/any_resize.hpp"

#include <cmath>

#include "backends/cpu/steps/movement/cells.hpp"
#include "core/elements.hpp"
#include "ops/axes.hpp"
#include "ops/resize.hpp"

namespace halfpixel::cpu {
namespace {

// Several lines are held as doubles, so longer ones would take more memory than the tensors do.
constexpr int64_t kMaxLine = 1 << 20;

// to += weight * from. Blocks of a fixed length become vector code.
void add_scaled(double weight, const double* __restrict from, int64_t count, double* __restrict to) {
  constexpr int64_t kBlock = 8;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < kBlock; ++j) to[i + j] += weight * from[i + j];
  }
  for (; i < count; ++i) to[i] += weight * from[i];
}

class AnyResize final : public Step {
 public:
  AnyResize(const Resize& op, std::vector<ResizeTable> tables, const TensorType& x, const Shape& result)
      : op_(op),
        tables_(std::move(tables)),
        dtype_(x.dtype),
        bytes_(static_cast<int64_t>(size_of(dtype_))),
        fill_(scalar_tensor(dtype_, op.fill)),
        lines_(result.slice(0, across().axis)),
        strides_(dense_strides(x.shape)),
        channels_(strides_[across().axis]),
        length_(across().output * channels_),
        has_fill_(across().has_fill()) {
    units = lines_.element_count();
    cycles = static_cast<double>(units * length_);
    if (op.filter == Resize::Filter::kNearest) return;
    for (const ResizeTable& table : tables_) cycles *= static_cast<double>(table.taps);
    scratch_bytes =
        ((std::ssize(tables_) + kKeptLines) * length_ + across().input * channels_) * int64_t{sizeof(double)};
  }

  void run(const Task& task) const override {
    Work work = {task.inputs[0].data, lines_, reinterpret_cast<double*>(task.scratch)};
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      std::byte* to = task.outputs[0].data + unit * length_ * bytes_;
      int64_t rest = unit;
      for (size_t axis = lines_.size(); axis-- > 0; rest /= lines_[axis]) work.line[axis] = rest % lines_[axis];
      const auto is_outside = [&](const ResizeTable& table) { return table.outside[work.line[table.axis]]; };
      if (std::any_of(tables_.begin(), tables_.end() - 1, is_outside)) {
        fill(to, length_);
        continue;
      }
      op_.filter == Resize::Filter::kNearest ? pick(work, to) : interpolate(work, to);
      for (int64_t x = 0; has_fill_ && x < across().output; ++x) {
        if (across().outside[x]) fill(to + x * channels_ * bytes_, channels_);
      }
    }
  }

 private:
  // Neighbouring lines of output share most lines of input, so the last few are kept once they are resampled.
  static constexpr int64_t kKeptLines = 4;

  struct Work {
    const std::byte* x;
    Shape line;       // The index of the one being made.
    double* scratch;  // The kept lines, a line of sums for each table, and a line of input.
    std::array<int64_t, kKeptLines> kept = {-1, -1, -1, -1};  // Where each starts in x.
    int64_t misses = 0;
  };

  const ResizeTable& across() const { return tables_.back(); }
  void fill(std::byte* to, int64_t count) const { fill_rows({fill_.data(), 0, to, 0, 1}, bytes_, count * bytes_); }

  // Where the line would start in x, were its index 0 on every resized axis.
  int64_t origin(Shape line) const {
    for (const ResizeTable& table : std::span(tables_).first(tables_.size() - 1)) line[table.axis] = 0;
    return dot(line, strides_);
  }

  void pick(const Work& work, std::byte* to) const {
    int64_t first = origin(work.line);
    for (const ResizeTable& table : std::span(tables_).first(tables_.size() - 1))
      first += table.indices[work.line[table.axis]] * strides_[table.axis];
    pick_cells({work.x + first * bytes_, 0, to, 0, 1}, {across().indices, channels_ * bytes_, channels_ * bytes_});
  }

  void interpolate(Work& work, std::byte* to) const {
    const double* sums = sum(work, 0, origin(work.line));
    double* results = work.scratch + (kKeptLines + std::ssize(tables_) - 1) * length_;
    // Sums of short binary fractions are exact, so adding a half and truncating rounds them.
    const double half = op_.arithmetic == Resize::Arithmetic::kFixed10 ? 0.5 : 0;
    const double nudge = half > 0 || is_float(dtype_) ? 1 : kTruncationNudge;
    for (int64_t i = 0; i < length_; ++i) results[i] = sums[i] * nudge + std::copysign(half, sums[i]);
    convert_elements(DType::kFloat64, reinterpret_cast<const std::byte*>(results), dtype_, to, length_);
  }

  // Over the taps of this table and the later ones.
  const double* sum(Work& work, int64_t level, int64_t first) const {
    if (level + 1 == std::ssize(tables_)) return resampled(work, first);
    const ResizeTable& table = tables_[level];
    double* sums = work.scratch + (kKeptLines + level) * length_;
    std::fill_n(sums, length_, 0.0);
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      const int64_t entry = work.line[table.axis] * table.taps + tap;
      const double* terms = sum(work, level + 1, first + table.indices[entry] * strides_[table.axis]);
      add_scaled(table.weights[entry], terms, length_, sums);
    }
    return sums;
  }

  const double* resampled(Work& work, int64_t first) const {
    int64_t slot = std::ranges::find(work.kept, first) - work.kept.begin();
    if (slot < kKeptLines) return work.scratch + slot * length_;
    slot = work.misses++ % kKeptLines;
    work.kept[slot] = first;
    const ResizeTable& table = across();
    double* input = work.scratch + (kKeptLines + std::ssize(tables_)) * length_;
    convert_elements(dtype_, work.x + first * bytes_, DType::kFloat64, reinterpret_cast<std::byte*>(input),
                     table.input * channels_);
    double* line = work.scratch + slot * length_;
    std::fill_n(line, length_, 0.0);
    for (int64_t x = 0, entry = 0; x < table.output; ++x) {
      for (int64_t tap = 0; tap < table.taps; ++tap, ++entry)
        add_scaled(table.weights[entry], input + table.indices[entry] * channels_, channels_, line + x * channels_);
    }
    return line;
  }

  Resize op_;
  std::vector<ResizeTable> tables_;
  DType dtype_;
  int64_t bytes_;
  Tensor fill_;
  Shape lines_;  // The result's axes before the last resized one.
  Shape strides_;
  int64_t channels_;
  int64_t length_;  // Of a line of output.
  bool has_fill_;   // Within a line.
};

}  // namespace

bool lower_any_resize(Lowering& lowering, const Node& node) {
  const Resize* op = node.op.as<Resize>();
  if (op == nullptr || op->arithmetic == Resize::Arithmetic::kRoundedFloat) return false;
  std::vector<ResizeTable> tables = resize_tables(*op, GraphOperands(lowering.graph, node.inputs));
  if (!tables.empty() && op->filter != Resize::Filter::kNearest) {
    const Shape& x = lowering.graph.shape(node.inputs[0]);
    const ResizeTable& across = tables.back();
    if (std::max(across.input, across.output) * product(x, across.axis + 1, x.size()) > kMaxLine) return false;
  }
  const Port from = lowering.read(node.inputs[0], kDenseExact);
  if (tables.empty()) {
    lowering.bind(node.outputs[0], from);
    return true;
  }
  auto step = std::make_unique<AnyResize>(*op, std::move(tables), lowering.graph.type(node.inputs[0]),
                                          lowering.graph.shape(node.outputs[0]));
  step->inputs = {from};
  step->outputs = {lowering.write(node.outputs[0], kDense)};
  lowering.emit(std::move(step), node, "wide resample");
  return true;
}

}  // namespace halfpixel::cpu
