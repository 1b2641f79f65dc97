#include "backends/cpu/steps/reductions/line_step.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kStripColumns = 512;
constexpr int64_t kTransposedRows = 64;

int64_t pixel_size(const AroundAxis& x) { return x.inner == 1 ? x.length : x.inner; }

}  // namespace

Access access_to_lines(const AroundAxis& axis, const Shape& shape) {
  return pixel_size(axis) == shape.back() ? kStridedExact : kDenseExact;
}

LineStep::LineStep(const Kernels& table, const AroundAxis& axis, const Port& from)
    : kernels(table), x(axis), transposes_(x.inner == 1 && x.length < 2 * table.lanes && x.outer >= table.lanes) {
  inputs = {from.as_rows(x.inner == 1 ? 1 : x.length, pixel_size(x))};
  if (x.outer < 8) strips_ = ceil_div(x.inner, kStripColumns);
  units = x.outer * strips_;
  units_are_rows = strips_ == 1;
  if (transposes_) scratch_bytes = x.length * kTransposedRows * kFloatBytes;
  cycles = static_cast<double>(x.outer) * (static_cast<double>(x.length * x.inner) / 8 + (transposes_ ? 2 : 20));
}

void LineStep::run(const Task& task) const {
  if (x.inner == 1) return for_each_run(*this, task, [&](Interval rows) { run_rows(task, rows); });
  for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
    const int64_t outer = unit / strips_;
    const int64_t first = unit % strips_ * kStripColumns;
    const int64_t count = strips_ == 1 ? x.inner : std::min(kStripColumns, x.inner - first);
    const View& input = task.inputs[0];
    run_lines(task, {{input.row(outer) + first, input.stride}, x.length, count, false}, outer, first);
  }
}

void LineStep::run_rows(const Task& task, Interval rows) const {
  const View& input = task.inputs[0];
  if (!transposes_) return run_lines(task, {input.pixels(rows.begin), x.length, rows.size(), true}, rows.begin, 0);
  for (int64_t y = rows.begin; y < rows.end; y += kTransposedRows) {
    const int64_t count = std::min(kTransposedRows, rows.end - y);
    kernels.transpose(input.pixels(y), count, {task.scratch_floats(), kTransposedRows, x.length, count});
    run_lines(task, {{task.scratch_floats(), kTransposedRows}, x.length, count, false}, y, 0);
  }
}

}  // namespace halfpixel::cpu
