// The steps of BytesByRange. Small groups, such as a matrix's rows, are each measured and rounded while they are in the
// nearest cache. Large ones take three steps: threads find the extremes of pieces, one fits the grids, and the rounding
// then goes by rows, so that it can share a band with the layer that reads it.
#include "backends/cpu/dynamic_range.hpp"
#include "backends/cpu/steps/products/wide_steps.hpp"
#include "kernels/products/wide.hpp"

namespace halfpixel::cpu {
namespace {

using Grid = QuantizeByRange::Grid;

constexpr int64_t kPieceFloats = 8192;

class RangeStep final : public Step {
 public:
  // What each reads and writes:
  enum class Part {
    kAll,       // x -> bytes, scales, zero points
    kExtremes,  // x -> extremes
    kGrids,     // extremes -> grids, scales, zero points
    kRounding,  // x, grids -> bytes
  };

  RangeStep(const Lowering& lowering, const Node& node, Part part)
      : range_(node.op.as<BytesByRange>()->range),
        extremes_(lowering.machine.kernels->wide->extremes),
        quantize_(lowering.bytes.quantize),
        part_(part),
        groups_(lowering.graph.shape(node.outputs[1]).element_count()),
        length_(lowering.graph.shape(node.inputs[0]).element_count() / groups_) {
    units_are_rows = part == Part::kRounding;
    units = units_are_rows ? extents_of(lowering.graph.shape(node.inputs[0])).rows
                           : groups_ * (part == Part::kExtremes ? pieces() : 1);
    cycles = static_cast<double>(groups_ * (part == Part::kGrids ? pieces() : length_)) / 8;
  }

  int64_t pieces() const { return ceil_div(length_, kPieceFloats); }

  void run(const Task& task) const override {
    if (part_ == Part::kRounding) return for_each_run(*this, task, [&](Interval rows) { round_rows(task, rows); });
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      if (part_ == Part::kExtremes) {
        const int64_t first = unit % pieces() * kPieceFloats;
        const float* x = task.inputs[0].floats() + unit / pieces() * length_ + first;
        task.outputs[0].row_of<Extremes>(0)[unit] = extremes_(x, std::min(kPieceFloats, length_ - first));
      } else if (part_ == Part::kGrids) {
        // Each piece's two extremes are floats like any other.
        task.outputs[0].row_of<Grid>(0)[unit] = fit(task, unit, 2 * pieces());
      } else {
        const float* x = task.inputs[0].floats() + unit * length_;
        round(fit(task, unit, length_), x, length_, task.outputs[0].byte_row(0) + unit * length_);
      }
    }
  }

 private:
  // To a group's floats in the first input. It writes the scale and the zero point.
  Grid fit(const Task& task, int64_t group, int64_t count) const {
    const Extremes found = extremes_(task.inputs[0].floats() + group * count, count);
    const Grid grid = range_.fit(found.least, found.most);
    task.outputs[1].floats()[group] = grid.scale;
    task.outputs[2].byte_row(0)[group] = static_cast<uint8_t>(grid.zero_point - INT8_MIN);
    return grid;
  }

  void round(const Grid& grid, const float* x, int64_t count, uint8_t* to) const {
    Divisor inverse;
    inverse.value = grid.inverse;
    const Narrowing narrowing = {static_cast<int32_t>(grid.zero_point) - INT8_MIN,
                                 static_cast<int32_t>(grid.lowest) - INT8_MIN};
    quantize_(x, inverse, Quantize::Tie::kAway, narrowing, to, count);
  }

  void round_rows(const Task& task, Interval rows) const {
    const int64_t row_length = outputs[0].width * outputs[0].channels;
    const float* x = task.inputs[0].row(rows.begin);
    uint8_t* to = task.outputs[0].byte_row(rows.begin);
    for (int64_t i = rows.begin * row_length, count = 0; i < rows.end * row_length;
         i += count, x += count, to += count) {
      count = std::min(rows.end * row_length - i, length_ - i % length_);
      round(task.inputs[1].row_of<Grid>(0)[i / length_], x, count, to);
    }
  }

  QuantizeByRange range_;
  decltype(WideKernels::extremes) extremes_;
  decltype(ByteKernels::quantize) quantize_;
  Part part_;
  int64_t groups_;
  int64_t length_;
};

}  // namespace

bool lower_bytes_by_range(Lowering& lowering, const Node& node) {
  using enum RangeStep::Part;
  const Port x = lowering.read(node.inputs[0], kDenseExact);
  const Port bytes = lowering.write_unsigned(node.outputs[0]);
  const Port scales = lowering.write(node.outputs[1], kDense);
  const Port zero_points = lowering.write_unsigned(node.outputs[2]);
  const auto add = [&](RangeStep::Part part, std::initializer_list<Port> inputs, std::initializer_list<Port> outputs) {
    auto step = std::make_unique<RangeStep>(lowering, node, part);
    step->inputs = inputs;
    step->outputs = outputs;
    lowering.emit(std::move(step), node, part == kExtremes || part == kGrids ? "range" : "quantize");
  };
  const int64_t pieces = RangeStep(lowering, node, kAll).pieces();
  if (pieces == 1) {
    add(kAll, {x}, {bytes, scales, zero_points});
    return true;
  }
  const int64_t groups = lowering.graph.shape(node.outputs[1]).element_count();
  const Port extremes = lowering.temporary({DType::kFloat32, {groups * pieces * 2}}, kDense);
  Port grids = lowering.temporary({DType::kUint8, {groups * static_cast<int64_t>(sizeof(Grid))}}, kDense);
  grids.is_by_rows = false;
  add(kExtremes, {x}, {extremes});
  add(kGrids, {extremes}, {grids, scales, zero_points});
  add(kRounding, {x, grids}, {bytes});
  return true;
}

}  // namespace halfpixel::cpu
