// The cell of arith/lstm.h, and SVDF. Sums are scaled in lanes of 32 bits, and sigmoid and tanh use lanes of 16.
#include "kernels/bytes.hpp"
#include "kernels/recurrent/recurrent_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using enum IntegerLstm::GateIndex;
using enum IntegerCellArgs::Scale;
using Shorts = hn::Repartition<int16_t, Floats>;
using ShortVec = hn::Vec<Shorts>;
using HalfShorts = hn::Rebind<int16_t, Ints>;

HWY_INLINE ShortVec splat_short(int value) { return hn::Set(Shorts(), static_cast<int16_t>(value)); }
HWY_INLINE ShortVec times(ShortVec a, ShortVec b) { return hn::MulFixedPoint15(a, b); }
HWY_INLINE ShortVec times(ShortVec a, int q15) { return times(a, splat_short(q15)); }
HWY_INLINE ShortVec doubled(ShortVec a) { return hn::SaturatedAdd(a, a); }

HWY_INLINE IntVec load_shorts(const int16_t* from) { return hn::PromoteTo(Ints(), hn::LoadU(HalfShorts(), from)); }
HWY_INLINE void store_saturated(IntVec a, int16_t* to) { hn::StoreU(hn::DemoteTo(HalfShorts(), a), HalfShorts(), to); }
HWY_INLINE IntVec within(IntVec a, int32_t low, int32_t high) {
  return hn::Min(hn::Max(a, splat_int(low)), splat_int(high));
}

HWY_INLINE IntVec scaled(IntVec a, const int32_t* scales, int64_t index) {
  return Scaler{scales + index * kScaleVectors * kLanes}.apply<Scaling::kSigned>(a);
}

// hp_shift_right(), for a shift above 0 that leaves room for the half.
HWY_INLINE IntVec shifted_right(IntVec a, int shift) {
  return hn::ShiftRightSame(hn::Add(hn::Add(a, hn::BroadcastSignBit(a)), splat_int(1 << (shift - 1))), shift);
}

// hp_exp_16()
HWY_INLINE ShortVec exp_16(ShortVec a, int integer_bits) {
  const int quarter = 1 << (13 - integer_bits);
  const ShortVec rest = hn::Sub(hn::And(a, splat_short(quarter - 1)), splat_short(quarter));
  const ShortVec quarters = hn::ShiftRightSame(hn::Sub(rest, a), 13 - integer_bits);
  const ShortVec x = hn::Add(hn::ShiftLeftSame(rest, integer_bits), splat_short(1 << 12));
  const ShortVec x2 = times(x, x);
  const ShortVec higher = hn::Add(times(times(x2, x2), 1 << 13), times(x2, x));
  const ShortVec tail = times(hn::Add(times(higher, kHpThirdQ15), x2), 1 << 14);
  ShortVec result = hn::SaturatedAdd(splat_short(kHpAtCentreQ15), times(hn::Add(x, tail), kHpAtCentreQ15));
  HALFPIXEL_UNROLL
  for (int bit = 0; bit < kHpPowerCountQ15; ++bit)
    result = hn::IfThenElse(hn::TestBit(quarters, splat_short(1 << bit)), times(result, kHpPowersQ15[bit]), result);
  return hn::IfThenElseZero(hn::Lt(quarters, splat_short(1 << kHpPowerCountQ15)), result);
}

// hp_twice_sigmoid_16()
HWY_INLINE ShortVec twice_sigmoid(ShortVec a, int integer_bits) {
  const ShortVec half = hn::Add(hn::ShiftRight<1>(exp_16(hn::Neg(hn::Abs(a)), integer_bits)), splat_short(1 << 14));
  ShortVec x = hn::Add(splat_short(kHpLineStartQ13), times(half, kHpLineSlopeQ13));
  HALFPIXEL_UNROLL
  for (int step = 0; step < 3; ++step)
    x = hn::Add(x, hn::ShiftLeft<2>(times(x, hn::Sub(splat_short(1 << 13), times(half, x)))));
  return x;
}

enum class Function { kSigmoid, kTanh };

// Each is symmetric about its value at 0.
HWY_NOINLINE void apply(Function function, int integer_bits, const int16_t* from, int16_t* to, int64_t count) {
  const bool is_tanh = function == Function::kTanh;
  const ShortVec at_zero = splat_short(is_tanh ? 0 : 1 << 14);
  const ShortVec sum_of_mirrored = splat_short(is_tanh ? 0 : kHpOneQ15);
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    const ShortVec a = hn::LoadU(Shorts(), from + i);
    const ShortVec twice = twice_sigmoid(a, integer_bits + (is_tanh ? 1 : 0));
    const ShortVec upper = doubled(is_tanh ? doubled(hn::Sub(twice, splat_short(1 << 13))) : twice);
    const ShortVec result = hn::IfThenElse(hn::Lt(a, splat_short(0)), hn::Sub(sum_of_mirrored, upper), upper);
    hn::StoreU(hn::IfThenElse(hn::Eq(a, splat_short(0)), at_zero, result), Shorts(), to + i);
  }
}

// A whole gate, in Q15.
HWY_NOINLINE void open_gate(const IntegerCellArgs& args, int64_t index, int16_t* to) {
  const int64_t first = index * args.cells;
  const int32_t* scales = args.scales + index * kScalesOfGate * kScaleVectors * kLanes;
  for (int64_t i = 0; i < args.cells; i += kLanes) {
    // Beyond 17 bits a term saturates the sum whatever its size, and must not wrap it.
    const auto plus = [&](IntVec sum, IntVec product, int scale) HALFPIXEL_INLINE {
      return hn::Add(within(sum, INT16_MIN, INT16_MAX), within(scaled(product, scales, scale), -65536, 65536));
    };
    IntVec sum = plus(scaled(load(args.x + first + i), scales, kOfInput), load(args.sums + first + i), kOfState);
    if (args.peepholes != nullptr)
      sum = plus(sum, hn::Mul(load_shorts(args.peepholes + first + i), load_shorts(args.memory + i)), kOfPeephole);
    store_saturated(sum, to + i);
  }
  if (args.norm_weights != nullptr) {
    hp_lstm_normalize(&args.op->gate(index), args.norm_weights + first, args.norm_bias + first, to,
                      static_cast<int32_t>(args.cells));
  }
  apply(index == kCandidate ? Function::kTanh : Function::kSigmoid, kHpGateIntegerBits, to, to, args.cells);
}

HWY_INLINE void store_bytes(IntVec a, Narrowing narrowing, uint8_t* to) {
  const hn::Rebind<uint8_t, Ints> bytes;
  const IntVec bounded = within(a, narrowing.low - narrowing.zero_point, narrowing.high - narrowing.zero_point);
  hn::StoreU(hn::DemoteTo(bytes, hn::Add(bounded, splat_int(narrowing.zero_point))), bytes, to);
}

}  // namespace

void pack_multiplier(HpMultiplier multiplier, int32_t* to) {
  ChannelScale lanes[kLanes];
  for (ChannelScale& lane : lanes) lane.fixed = multiplier;
  Scaler::pack(Scaling::kSigned, lanes, to);
}

void integer_lstm(const IntegerCellArgs& args) {
  const HpLstmCell cell = args.op->cell;
  const bool couples_gates = args.op->couples_gates;
  const int64_t padded = round_up(args.cells, kLineBytes / 2);
  int16_t* gate = args.work;
  int16_t* squashed = gate + padded;
  int16_t* input = squashed + padded;
  open_gate(args, kForget, gate);
  open_gate(args, kCandidate, squashed);
  if (!couples_gates) open_gate(args, kInput, input);
  for (int64_t i = 0; i < args.cells; i += kLanes) {
    const IntVec kept = load_shorts(gate + i);
    const IntVec taken = couples_gates ? hn::Sub(splat_int(kHpOneQ15), kept) : load_shorts(input + i);
    const IntVec added = shifted_right(hn::Mul(taken, load_shorts(squashed + i)), 15 + cell.memory_integer_bits);
    const IntVec memory = hn::Add(shifted_right(hn::Mul(kept, load_shorts(args.memory + i)), 15), added);
    store_saturated(within(memory, -cell.memory_limit, cell.memory_limit), args.memory + i);
  }
  apply(Function::kTanh, cell.memory_integer_bits, args.memory, squashed, args.cells);
  open_gate(args, kOutput, gate);
  for (int64_t i = 0; i < args.cells; i += kLanes) {
    const IntVec shown = hn::Mul(load_shorts(gate + i), load_shorts(squashed + i));
    store_bytes(scaled(shown, args.scales, IntegerCellArgs::kOutputScale), {cell.output_zero_point - INT8_MIN},
                args.result + i);
  }
}

void requantize_sums(const int32_t* sums, const int32_t* multiplier, Narrowing narrowing, uint8_t* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store_bytes(scaled(load(sums + i), multiplier, 0), narrowing, to + i);
}

void svdf(const SvdfArgs& given, const int32_t* x, int16_t* state, uint8_t* y) {
  const SvdfArgs args = given;
  const int64_t length = args.taps * args.units;
  int16_t* newest = state + length - args.filters;
  for (int64_t i = 0; i < args.filters; i += kLanes) store_saturated(scaled(load(x + i), args.scales, 0), newest + i);
  for (int64_t unit = 0; unit < args.units; unit += kLanes) {
    IntVec sum = args.bias != nullptr ? load(args.bias + unit) : splat_int(0);
    for (int64_t i = unit; i < length; i += args.units)
      sum = hn::Add(sum, hn::Mul(load_shorts(state + i), load_shorts(args.weights + i)));
    store_bytes(scaled(sum, args.scales, 1), {args.zero_point}, y + unit);
  }
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
