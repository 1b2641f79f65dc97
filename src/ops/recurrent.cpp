#include "ops/recurrent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "core/error.hpp"
#include "core/integers.hpp"
#include "ops/axes.hpp"
#include "ops/quantize_by_range.hpp"

namespace halfpixel {
namespace {

using Cell = Recurrent::Cell;
using enum Recurrent::OperandIndex;

// Null if the operand is absent.
const float* floats(const Operands& in, size_t i) { return in.has(i) ? in[i].values<float>().data() : nullptr; }

// One sequence's state, and the step that advances it.
class Sequence {
 public:
  Sequence(const Recurrent& op, const Operands& in, float* h, float* c, float* work)
      : op_(op), in_(in), size_(in.shape(kWeights)[1] / op.gates()), h_(h), c_(c), sums_(work) {}

  void step(const float* x) const {
    recall(h_, {0, op_.gates() * size_});
    switch (op_.cell) {
      case Cell::kLstm: return lstm(x);
      case Cell::kGru: return gru(x);
      case Cell::kPlain:
        for (int64_t i = 0; i < size_; ++i) h_[i] = activate(op_.candidate, x[i] + sums_[i]);
    }
  }

 private:
  float activate(const Unary& function, float x) const {
    return static_cast<float>(function.apply(std::clamp(x, -op_.input_limit, op_.input_limit)));
  }

  // Some columns of row * matrix + bias. The scales and the bias may be null.
  void multiply(const float* row, const Tensor& matrix, const float* scales, const float* bias, Interval columns,
                float* to) const {
    const int64_t depth = matrix.shape()[0];
    const int64_t width = matrix.shape()[1];
    for (int64_t j = columns.begin; j < columns.end; ++j) to[j] = bias != nullptr ? bias[j] : 0;
    if (scales == nullptr) {
      const float* weights = matrix.values<float>().data();
      for (int64_t i = 0; i < depth; ++i) {
        for (int64_t j = columns.begin; j < columns.end; ++j) to[j] += row[i] * weights[i * width + j];
      }
      return;
    }
    const QuantizeByRange::Grid grid = QuantizeByRange{-1, op_.symmetric}.fit({row, static_cast<size_t>(depth)});
    const int8_t* weights = matrix.values<int8_t>().data();
    for (int64_t j = columns.begin; j < columns.end; ++j) {
      int64_t sum = 0;
      for (int64_t i = 0; i < depth; ++i)
        sum += static_cast<int64_t>(grid.step(row[i])) * (weights[i * width + j] - op_.weight_zero_point);
      to[j] += static_cast<float>(sum) * (grid.scale * scales[j]);
    }
  }

  void recall(const float* state, Interval columns) const {
    const float* bias = in_.has(kNormScales) ? nullptr : floats(in_, kBias);
    multiply(state, in_[kWeights], floats(in_, kWeightScales), bias, columns, sums_);
  }

  void normalize(float* gate) const {
    const int64_t first = gate - sums_;
    const double mean = std::accumulate(gate, gate + size_, 0.0) / static_cast<double>(size_);
    double squares = 0;
    for (int64_t i = 0; i < size_; ++i) squares += (gate[i] - mean) * (gate[i] - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(size_) + Recurrent::kNormEpsilon);
    for (int64_t i = 0; i < size_; ++i) {
      const auto normal = static_cast<float>((gate[i] - mean) / deviation);
      gate[i] = normal * floats(in_, kNormScales)[first + i] + floats(in_, kBias)[first + i];
    }
  }

  // One of an LSTM's gates, before its function.
  float* complete(const float* x, int64_t index, std::optional<int64_t> peephole) const {
    const float* peepholes = peephole && in_.has(kPeepholes) ? floats(in_, kPeepholes) + *peephole * size_ : nullptr;
    float* gate = sums_ + index * size_;
    for (int64_t i = 0; i < size_; ++i)
      gate[i] = x[index * size_ + i] + gate[i] + (peepholes != nullptr ? peepholes[i] * c_[i] : 0);
    if (in_.has(kNormScales)) normalize(gate);
    return gate;
  }

  void lstm(const float* x) const {
    const float* input = complete(x, 0, 0);
    const float* forget = complete(x, 1, 1);
    const float* candidate = complete(x, 2, std::nullopt);
    for (int64_t i = 0; i < size_; ++i) {
      const float taken = activate(op_.gate, input[i]);
      const float kept = op_.couples_gates ? 1 - taken : activate(op_.gate, forget[i]);
      const float memory = kept * c_[i] + taken * activate(op_.candidate, candidate[i]);
      c_[i] = std::clamp(memory, -op_.memory_limit, op_.memory_limit);
    }
    float* output = complete(x, 3, 2);
    float* shown = in_.has(kProjection) ? output : h_;
    for (int64_t i = 0; i < size_; ++i)
      shown[i] = activate(op_.gate, output[i]) * static_cast<float>(op_.output.apply(c_[i]));
    if (in_.has(kProjection)) project(shown);
  }

  void project(const float* shown) const {
    const int64_t state = in_.shape(kProjection)[1];
    multiply(shown, in_[kProjection], floats(in_, kProjectionScales), floats(in_, kProjectionBias), {0, state}, h_);
    for (int64_t i = 0; i < state; ++i) h_[i] = std::clamp(h_[i], -op_.projection_limit, op_.projection_limit);
  }

  void gru(const float* x) const {
    float* reset = sums_;
    for (int64_t i = 0; i < size_; ++i) {
      reset[i] = activate(op_.gate, x[i] + sums_[i]) * (op_.resets_first ? h_[i] : sums_[2 * size_ + i]);
    }
    if (op_.resets_first) recall(reset, {2 * size_, 3 * size_});
    const float* recalled = op_.resets_first ? sums_ + 2 * size_ : reset;
    for (int64_t i = 0; i < size_; ++i) {
      const float kept = activate(op_.gate, x[size_ + i] + sums_[size_ + i]);
      h_[i] = kept * h_[i] + (1 - kept) * activate(op_.candidate, x[2 * size_ + i] + recalled[i]);
    }
  }

  const Recurrent& op_;
  const Operands& in_;
  int64_t size_;
  float* h_;
  float* c_;
  float* sums_;
};

}  // namespace

bool Recurrent::has_usual_functions() const {
  using enum Unary::Kind;
  return gate.kind == kSigmoid && candidate.kind == kTanh && output.kind == kTanh;
}

RecurrentSizes recurrent_sizes(const Operands& in, int64_t gates, bool projects) {
  if (in.rank(kX) != 3 || in.rank(kWeights) != 2) {
    throw invalid("needs an input of 3 axes and weights of 2, got {} and {}", in.shape(kX), in.shape(kWeights));
  }
  const Shape& weights = in.shape(kWeights);
  int64_t cells = weights[0];
  if (projects) cells = weights[1] == kUnknown ? kUnknown : weights[1] / gates;
  if (projects && cells == 0) throw invalid("has a projection, but no cells");
  return {in.shape(kX)[0], in.shape(kX)[1], cells, weights[0], cells == kUnknown ? kUnknown : gates * cells};
}

void expect_operand(const Operands& in, size_t i, const TensorType& expected) {
  if (!in.has(i)) return;
  in.expect_dtype(i, expected.dtype);
  if (std::ranges::equal(in.shape(i), expected.shape, compatible)) return;
  throw invalid("operand {} must have shape {}, got {}", i, expected.shape, in.shape(i));
}

std::vector<TensorType> Recurrent::infer(const Operands& in) const {
  cell == Cell::kLstm ? in.expect_count(kMemory + 1, kProjectionScales - kMemory)
                      : in.expect_count(kHidden + 1, kWeightScales - kHidden);
  if (!(input_limit > 0 && memory_limit > 0 && projection_limit > 0)) throw invalid("a limit must be positive");
  const auto [steps, batch, cells, state, sums] = recurrent_sizes(in, gates(), in.has(kProjection));
  const Shape expected[] = {{steps, batch, sums}, {state, sums}, {sums}, {batch, state}, {batch, cells}, {batch},
                            {3, cells},           {sums},        {sums}, {cells, state}, {state},        {state}};
  for (size_t i = 0; i < in.size(); ++i) {
    if (!in.has(i)) continue;
    const bool has_scales = (i == kWeights && in.has(kWeightScales)) || (i == kProjection && in.has(kProjectionScales));
    if (!has_scales) i == kLengths ? in.expect_indices(i) : in.require_float32(i);
    expect_operand(in, i, {has_scales ? DType::kInt8 : in.dtype(i), expected[i]});
  }
  constexpr DType kFloat = DType::kFloat32;
  return {{kFloat, {steps, batch, state}}, {kFloat, expected[kHidden]}, {kFloat, expected[kMemory]}, {kFloat, {sums}}};
}

void Recurrent::evaluate(const Operands& in, std::span<Tensor> out) const {
  const auto [steps, batch, cells, state, sums] = recurrent_sizes(in, gates(), in.has(kProjection));
  std::ranges::fill(out[0].values<float>(), 0.0F);
  std::ranges::copy(in[kHidden].values<float>(), out[1].values<float>().begin());
  std::ranges::copy(in[cell == Cell::kLstm ? kMemory : kHidden].values<float>(), out[2].values<float>().begin());
  Checkpoints checkpoints;
  for (int64_t n = 0; n < batch; ++n) {
    float* h = out[1].values<float>().data() + n * state;
    float* c = out[2].values<float>().data() + n * cells;
    const Sequence sequence(*this, in, h, c, out[3].values<float>().data());
    const int64_t length = in.has(kLengths) ? std::min(read_integer(in[kLengths], n), steps) : steps;
    if (length <= 0 && clears_empty) {
      std::fill_n(h, state, 0.0F);
      std::fill_n(c, cells, 0.0F);
    }
    for (int64_t i = 0; i < length; ++i) {
      const int64_t row = (reverse ? length - 1 - i : i) * batch + n;
      sequence.step(in[kX].values<float>().data() + row * sums);
      std::copy_n(h, state, out[0].values<float>().data() + row * state);
      checkpoints.after(sums * state);
    }
  }
}

}  // namespace halfpixel
