// Running totals. The commonest sums have kernels; the rest run the operator's own loops, but on every thread.
#include <array>
#include <cmath>
#include <limits>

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
  ScanStep(const Kernels& kernels, const CumulativeSum& op, const Operands& in)
      : kernels_(kernels),
        op_(op),
        dtype_(in.dtype(0)),
        kernel_(sum_kernel(*kernels.indexing, op, dtype_)),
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
      if (kernel_ != nullptr) {
        sum(lines, bytes);
      } else if (op_.total == CumulativeSum::Total::kLogSumExp && dtype_ == DType::kFloat32 && !op_.exclusive) {
        for (int64_t line = 0; line < lines.width; ++line) log_sum_exp(lines, line);
      } else {
        op_.accumulate(lines);
      }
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

  // With m the greatest element so far, a total is m + log(s), where s sums e^(x - m). Each element takes one
  // exponential, which is its own term or, if it is a new greatest, what scales the earlier ones.
  void log_sum_exp(const CumulativeSum::Lines& lines, int64_t line) const {
    constexpr int64_t kBlock = 256;
    const int64_t step = op_.reverse ? -lines.step : lines.step;
    const int64_t start = line + (op_.reverse ? (lines.length - 1) * lines.step : 0);
    const float* from = reinterpret_cast<const float*>(lines.input) + start;
    float* to = reinterpret_cast<float*>(lines.out) + start;
    std::array<float, kBlock + ShufflePiece::kMaxLanes> terms{};
    std::array<float, kBlock + 1> greatest;
    greatest[0] = -std::numeric_limits<float>::infinity();
    double sum = 0;
    Checkpoints checkpoints;
    for (int64_t first = 0; first < lines.length; first += kBlock) {
      const int64_t count = std::min(kBlock, lines.length - first);
      const auto apply = [&](Unary::Kind kind) {
        kernels_.unary(kind)({kind}, {terms.data(), count}, {terms.data(), count, 1, count});
      };
      for (int64_t i = 0; i < count; ++i) {
        const float x = from[(first + i) * step];
        terms[i] = x == greatest[i] ? 0 : -std::abs(x - greatest[i]);
        greatest[i + 1] = std::max(greatest[i], x);
      }
      apply(Unary::Kind::kExp);
      for (int64_t i = 0; i < count; ++i) {
        sum = greatest[i + 1] > greatest[i] ? sum * terms[i] + 1 : sum + terms[i];
        terms[i] = static_cast<float>(sum);
      }
      apply(Unary::Kind::kLog);
      for (int64_t i = 0; i < count; ++i) to[(first + i) * step] = greatest[i + 1] + terms[i];
      greatest[0] = greatest[count];
      checkpoints.after(count);
    }
  }

  const Kernels& kernels_;
  CumulativeSum op_;
  DType dtype_;
  SumKernel kernel_;
  AroundAxis x_;
  int64_t groups_;
};

}  // namespace

bool lower_scan(Lowering& lowering, const Node& node) {
  const GraphOperands in(lowering.graph, node.inputs);
  auto step = std::make_unique<ScanStep>(*lowering.machine.kernels, *node.op.as<CumulativeSum>(), in);
  step->inputs = {lowering.read(node.inputs[0], kDenseExact)};
  step->outputs = {lowering.write(node.outputs[0], kDense)};
  lowering.emit(std::move(step), node, "scan");
  return true;
}

}  // namespace halfpixel::cpu
