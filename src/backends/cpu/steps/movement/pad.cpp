// Padding, in every mode and of any type.
#include "ops/pad.hpp"

#include <array>

#include "backends/cpu/steps/movement/cells.hpp"
#include "backends/cpu/steps/movement/movement.hpp"
#include "backends/cpu/steps/movement/tiles.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {
namespace {

// The axes after the last padded one make a cell. A unit is one line of cells along that axis, and every line is the
// same few segments. Lines whose sources follow each other are made together, a segment at a time.
class PadStep final : public Step {
 public:
  PadStep(const Pad& op, const Operands& in, const Shape& result, bool is_unsigned)
      : op_(op),
        pads_(Pad::amounts(in)),
        from_(in.shape(0)),
        to_(result),
        axis_(from_.size() - 1),
        element_bytes_(static_cast<int64_t>(size_of(in.dtype(0)))) {
    while (axis_ > 0 && pads_.begin[axis_] == 0 && pads_.end[axis_] == 0) --axis_;
    cell_ = product(from_, axis_ + 1, from_.size()) * element_bytes_;
    if (in.has(2) && in.known(2)) std::copy_n(in[2].data(), element_bytes_, constant_.begin());
    if (is_unsigned) constant_[0] ^= std::byte{128};
    units = product(to_, 0, axis_);
    cycles = static_cast<double>(to_.element_count() * element_bytes_) / kBytesPerCycle;
  }

  // False if a short axis is mirrored or wrapped so many times that the list would rival the result.
  bool find_segments() {
    constexpr size_t kMaxSegments = 1 << 12;
    const int64_t begin = pads_.begin[axis_];
    const int64_t end = pads_.end[axis_];
    const Interval kept = {std::max<int64_t>(-begin, 0), from_[axis_] - std::max<int64_t>(-end, 0)};
    const int64_t inside = std::max<int64_t>(begin, 0);
    for (int64_t x = 0; x < to_[axis_] && segments_.size() < kMaxSegments; x += segments_.back().count) {
      const int64_t limit = x < inside ? std::min(inside, to_[axis_]) : to_[axis_];
      const int64_t first = source(axis_, x);
      const int64_t step = source(axis_, x + 1) - first;
      Segment segment = {x, first, 1, 1};
      if (x == inside && kept.size() > 0) {
        segment.count = kept.size();
      } else if (first < 0 || op_.mode == Pad::Mode::kEdge || kept.size() == 1) {
        segment = {x, first, limit - x, 0};
      } else if (step == 1 || step == -1) {
        segment = {x, first, std::min(limit - x, step == 1 ? kept.end - first : first - kept.begin + 1), step};
      }
      segments_.push_back(segment);
    }
    return segments_.size() < kMaxSegments;
  }

  void run(const Task& task) const override {
    const std::byte* constant = inputs.size() > 1 ? task.inputs[1].data : constant_.data();
    const int64_t from_bytes = from_[axis_] * cell_;
    const int64_t to_bytes = to_[axis_] * cell_;
    const int64_t most = ceil_div(kTileBytes, to_bytes);
    for (int64_t unit = task.units.begin; unit < task.units.end;) {
      const Lines lines = source_lines(unit);
      const int64_t count = std::min({lines.count, most, task.units.end - unit});
      std::byte* to = task.outputs[0].data + unit * to_bytes;
      unit += count;
      if (lines.first < 0) {
        fill_rows({constant, 0, to, 0, 1}, element_bytes_, count * to_bytes);
        continue;
      }
      const ByteRows rows = {task.inputs[0].data + lines.first * from_bytes, from_bytes, to, to_bytes, count};
      for (const Segment& segment : segments_) make(segment, rows, constant);
    }
  }

 private:
  // Cell `at + i` of a line is cell `first + i * step` of its source, or the constant if `first` is -1.
  struct Segment {
    int64_t at;
    int64_t first;
    int64_t count;
    int64_t step;
  };
  // `first` is -1 for lines of constants.
  struct Lines {
    int64_t first;
    int64_t count;
  };

  int64_t source(size_t axis, int64_t x) const {
    return op_.source(x, from_[axis], pads_.begin[axis], pads_.end[axis]);
  }

  // The source of a line, and how many from it on are known to have the next ones.
  Lines source_lines(int64_t line) const {
    Lines lines = {0, 1};
    int64_t stride = 1;
    bool is_together = true;  // No later axis is padded, so a step on this one only goes on with the same run.
    for (size_t axis = axis_; axis-- > 0; line /= to_[axis], stride *= from_[axis]) {
      const int64_t x = line % to_[axis];
      const int64_t index = source(axis, x);
      if (index < 0) return {-1, lines.count};
      lines.first += index * stride;
      const int64_t inside_end = to_[axis] - std::max<int64_t>(pads_.end[axis], 0);
      if (is_together && x >= pads_.begin[axis] && x < inside_end) lines.count += (inside_end - x - 1) * stride;
      is_together &= pads_.begin[axis] == 0 && pads_.end[axis] == 0;
    }
    return lines;
  }

  void make(const Segment& segment, ByteRows rows, const std::byte* constant) const {
    rows.to += segment.at * cell_;
    if (segment.first < 0)
      return fill_rows({constant, 0, rows.to, rows.to_step, rows.count}, element_bytes_, segment.count * cell_);
    rows.from += segment.first * cell_;
    if (segment.step == 1) return copy_rows(rows, segment.count * cell_);
    if (segment.step == 0 && cell_ == element_bytes_) return fill_rows(rows, cell_, segment.count * cell_);
    // One call goes along the segment or down the lines, whichever is longer.
    ByteRows along = {rows.from, segment.step * cell_, rows.to, cell_, segment.count};
    if (along.count < rows.count) std::swap(along, rows);
    for (; rows.count > 0; --rows.count, along.from += rows.from_step, along.to += rows.to_step)
      copy_rows(along, cell_);
  }

  Pad op_;
  Pad::Amounts pads_;
  Shape from_;
  Shape to_;
  size_t axis_;
  int64_t element_bytes_;
  int64_t cell_ = 0;  // In bytes.
  std::array<std::byte, sizeof(int64_t)> constant_{};
  std::vector<Segment> segments_;
};

}  // namespace

bool lower_pad(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  if (in->rank(0) == 0) return false;
  const MovedPorts ports(lowering, node);
  auto step =
      std::make_unique<PadStep>(*node.op.as<Pad>(), in, lowering.graph.shape(node.outputs[0]), ports.is_unsigned());
  if (!step->find_segments()) return false;
  step->inputs = {ports.read(node.inputs[0])};
  if (!in->known(2)) step->inputs.push_back(ports.read(node.inputs[2]));
  step->outputs = {ports.write(node.outputs[0])};
  lowering.emit(std::move(step), node, "copy");
  return true;
}

}  // namespace halfpixel::cpu
