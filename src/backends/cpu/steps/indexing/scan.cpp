// Running totals. The commonest sums have kernels; the rest run the operator's own loops, but on every thread.
#include <array>

#include "backends/cpu/steps/indexing/indexing.hpp"
#include "kernels/indexing/index_kernels.hpp"
#include "ops/axes.hpp"
#include "ops/cumulative_sum.hpp"

namespace halfpixel::cpu {
namespace {

using SumKernel = decltype(IndexKernels::sum_floats);

SumKernel sum_kernel(const IndexKernels& kernels, const CumulativeSum& op, DType dtype) {
  if (op.total != CumulativeSum::Total::kSum) return nullptr;
  if (dtype == DType::kFloat32) return kernels.sum_floats;
  if (dtype == DType::kInt32 || dtype == DType::kUint32) return kernels.sum_int32;
  return dtype == DType::kInt64 || dtype == DType::kUint64 ? kernels.sum_int64 : nullptr;
}

// A unit is some neighbouring lines.
class ScanStep final : public Step {
 public:
  ScanStep(const IndexKernels& kernels, const CumulativeSum& op, const Operands& in)
      : op_(op),
        dtype_(in.dtype(0)),
        kernel_(sum_kernel(kernels, op, dtype_)),
        x_(around_axis(in.shape(0), CumulativeSum::axis(in))),
        groups_(ceil_div(x_.inner, kWidth)) {
    units = x_.outer * groups_;
    cycles = static_cast<double>(in.shape(0).element_count()) * (kernel_ != nullptr ? 0.5 : 4);
  }

  void run(const Task& task) const override {
    const auto bytes = static_cast<int64_t>(size_of(dtype_));
    for (int64_t unit = task.units.begin; unit < task.units.end; ++unit) {
      const int64_t outer = groups_ == 1 ? unit : unit / groups_;
      const int64_t column = (unit - outer * groups_) * kWidth;
      const int64_t first = (outer * x_.length * x_.inner + column) * bytes;
      const CumulativeSum::Lines lines = {
          dtype_,   task.inputs[0].data + first,        task.outputs[0].data + first, x_.length,
          x_.inner, std::min(kWidth, x_.inner - column)};
      kernel_ != nullptr ? sum(lines, bytes) : op_.accumulate(lines);
    }
  }

 private:
  static constexpr int64_t kWidth = CumulativeSum::Lines::kMaxWidth;

  void sum(const CumulativeSum::Lines& lines, int64_t bytes) const {
    constexpr int64_t kPiece = 1 << 14;
    alignas(kLineBytes) std::array<std::byte, kWidth * sizeof(double)> totals;
    std::fill_n(totals.begin(), sizeof(double), std::byte{});
    if (lines.width > 1) std::fill_n(totals.begin(), lines.width * sizeof(double), std::byte{});
    const int64_t step = op_.reverse ? -lines.step : lines.step;
    const int64_t start = op_.reverse ? (lines.length - 1) * lines.step : 0;
    // Exclusive totals are the inclusive ones, a step later.
    const int64_t lag = op_.exclusive ? 1 : 0;
    if (op_.exclusive) std::fill_n(lines.out + start * bytes, lines.width * bytes, std::byte{});
    for (int64_t i = 0; i < lines.length - lag; i += kPiece) {
      if (i > 0) checkpoint();
      const int64_t at = start + i * step;
      kernel_({lines.input + at * bytes, lines.out + (at + lag * step) * bytes,
               std::min(kPiece, lines.length - lag - i), step, lines.width, totals.data()});
    }
  }

  CumulativeSum op_;
  DType dtype_;
  SumKernel kernel_;
  AroundAxis x_;
  int64_t groups_;
};

}  // namespace

bool lower_scan(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  auto step = std::make_unique<ScanStep>(*lowering.machine.kernels->indexing, *node.op.as<CumulativeSum>(), in);
  step->inputs = {lowering.read(node.inputs[0], kDenseExact)};
  step->outputs = {lowering.write(node.outputs[0], kDense)};
  lowering.emit(std::move(step), node, "scan");
  return true;
}

}  // namespace halfpixel::cpu
