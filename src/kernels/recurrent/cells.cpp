// Recurrent cells in float32.
#include "kernels/math.hpp"
#include "kernels/recurrent/recurrent_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {

namespace {

using enum Unary::Kind;

bool has_function(Unary::Kind kind) {
  return kind == kSigmoid || kind == kTanh || kind == kSoftplus || kind == kElu || kind == kLeakyRelu ||
         kind == kHardSigmoid || kind == kClamp;
}

HWY_INLINE Vec within(Vec x, float limit) { return at_most(at_least(x, splat(-limit)), splat(limit)); }

HWY_NOINLINE Vec apply_any(const Unary& function, float limit, Vec x) {
  const Vec alpha = splat(function.alpha);
  const Vec beta = splat(function.beta);
  x = within(x, limit);
  switch (function.kind) {
    case kSigmoid: return sigmoid(x);
    case kTanh: return tanh(x);
    case kSoftplus: return softplus(x);
    case kElu: return hn::IfThenElse(hn::Lt(x, zero()), mul(alpha, expm1(x)), x);
    case kLeakyRelu: return leaky(x, alpha);
    case kHardSigmoid: return hard_sigmoid(x, alpha, beta);
    default: return at_most(at_least(x, alpha), beta);
  }
}

// A cell's three functions. Only those that nearly every model has are inlined.
template <bool kIsUsual>
struct Functions {
  HWY_INLINE Vec gate(Vec x) const { return kIsUsual ? sigmoid(x) : apply_any(op.gate, op.input_limit, x); }
  HWY_INLINE Vec candidate(Vec x) const { return kIsUsual ? tanh(x) : apply_any(op.candidate, op.input_limit, x); }
  HWY_INLINE Vec output(Vec x) const { return kIsUsual ? tanh(x) : apply_any(op.output, kInfinity, x); }

  const Recurrent& op;
};

bool is_usual(const Recurrent& op) { return op.has_usual_functions() && op.input_limit == Recurrent::kNoLimit; }

// Calls visit(row, i) for the vector that starts at each cell i. They do not depend on each other, so the core can
// overlap their long chains of operations.
template <class Visitor>
HWY_INLINE void for_each_vector(const CellArgs& args, const Visitor& visit) {
  const int64_t cells = args.cells;
  CellRow row = args.first;
  for (int64_t left = args.count; left > 0; --left) {
    for (int64_t i = 0; i < cells; i += kLanes) visit(row, i);
    row = {row.x + args.x_stride, row.sums + args.sums_stride, row.hidden + args.cells_stride,
           row.memory + args.cells_stride, row.result + args.cells_stride};
  }
}

HWY_INLINE Vec sum_at(const CellRow& row, int64_t i) { return add(load(row.x + i), load(row.sums + i)); }

enum LstmGate { kInput, kForget, kCandidate, kOutput };

// Replaces a gate's sums by all that its function is given.
HWY_NOINLINE void complete_gate(const CellArgs& args, int index) {
  const int64_t first = index * args.cells;
  const bool has_peephole = args.peepholes != nullptr && index != kCandidate;
  const float* peepholes = has_peephole ? args.peepholes + std::min<int64_t>(index, kCandidate) * args.cells : nullptr;
  for_each_vector(args, [&](const CellRow& row, int64_t i) HALFPIXEL_INLINE {
    const Vec sum = sum_at(row, first + i);
    FirstLanes(args.cells - i)
        .store(has_peephole ? mul_add(load(peepholes + i), load(row.memory + i), sum) : sum, row.sums + first + i);
  });
  if (args.norm_scales == nullptr) return;
  float* sums = args.first.sums + first;
  normalize(
      {{sums, args.sums_stride}, true, Recurrent::kNormEpsilon, args.norm_scales + first, args.norm_shifts + first},
      {sums, args.sums_stride, args.count, args.cells});
}

template <bool kIsUsual>
void advance_lstm(const CellArgs& args) {
  const Functions<kIsUsual> apply{*args.op};
  const int64_t cells = args.cells;
  const float memory_limit = args.op->memory_limit;
  const bool couples_gates = !kIsUsual && args.op->couples_gates;
  const bool completes = args.peepholes != nullptr || args.norm_scales != nullptr;
  const auto gate_at = [&](const CellRow& row, int index, int64_t i) HALFPIXEL_INLINE {
    return HWY_UNLIKELY(completes) ? load(row.sums + index * cells + i) : sum_at(row, index * cells + i);
  };
  for (int index = kInput; completes && index < kOutput; ++index) complete_gate(args, index);
  for_each_vector(args, [&](const CellRow& row, int64_t i) HALFPIXEL_INLINE {
    const Vec taken = apply.gate(gate_at(row, kInput, i));
    const Vec kept = couples_gates ? sub(splat(1), taken) : apply.gate(gate_at(row, kForget, i));
    const Vec added = mul(taken, apply.candidate(gate_at(row, kCandidate, i)));
    store(within(mul_add(kept, load(row.memory + i), added), memory_limit), row.memory + i);
  });
  if (completes) complete_gate(args, kOutput);
  for_each_vector(args, [&](const CellRow& row, int64_t i) HALFPIXEL_INLINE {
    store(mul(apply.gate(gate_at(row, kOutput, i)), apply.output(load(row.memory + i))), row.result + i);
  });
}

void lstm(const CellArgs& args) {
  is_usual(*args.op) && !args.op->couples_gates ? advance_lstm<true>(args) : advance_lstm<false>(args);
}

void reset(const CellArgs& args) {
  const Functions<false> apply{*args.op};
  for_each_vector(args, [&](const CellRow& row, int64_t i) HALFPIXEL_INLINE {
    store(mul(apply.gate(sum_at(row, i)), load(row.hidden + i)), row.result + i);
  });
}

template <bool kIsUsual>
void advance_gru(const CellArgs& args) {
  const Functions<kIsUsual> apply{*args.op};
  const int64_t cells = args.cells;
  const bool resets_first = args.op->resets_first;
  for_each_vector(args, [&](const CellRow& row, int64_t i) HALFPIXEL_INLINE {
    const Vec recalled = resets_first ? splat(1) : apply.gate(sum_at(row, i));
    const Vec kept = apply.gate(sum_at(row, cells + i));
    const Vec fresh = apply.candidate(mul_add(recalled, load(row.sums + 2 * cells + i), load(row.x + 2 * cells + i)));
    store(mul_add(sub(splat(1), kept), fresh, mul(kept, load(row.hidden + i))), row.result + i);
  });
}

void gru(const CellArgs& args) { is_usual(*args.op) ? advance_gru<true>(args) : advance_gru<false>(args); }

void plain(const CellArgs& args) {
  const Functions<false> apply{*args.op};
  for_each_vector(args, [&](const CellRow& row, int64_t i)
                            HALFPIXEL_INLINE { store(apply.candidate(sum_at(row, i)), row.result + i); });
}

}  // namespace

extern const RecurrentKernels kRecurrentKernels = {.row_kernel = row_kernel,
                                                   .dequantize_sums = dequantize_sums,
                                                   .has_function = has_function,
                                                   .lstm = lstm,
                                                   .gru = gru,
                                                   .plain = plain,
                                                   .reset = reset,
                                                   .pack_multiplier = pack_multiplier,
                                                   .integer_lstm = integer_lstm,
                                                   .requantize = requantize_sums,
                                                   .svdf = svdf};

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
