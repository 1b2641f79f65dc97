// Chooses the kernel for a Product of integers, and packs its weights.
#include <algorithm>

#include "core/elements.hpp"
#include "core/error.hpp"
#include "micro/packing.hpp"
#include "micro/product.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::micro {
namespace {

// The most terms for which sums of 32 bits will do: of bytes by 9 bits, of int8 by int8, and of int16 by int8.
constexpr int64_t kMaxDepthwiseTaps = 1 << 15;
constexpr int64_t kMaxWideDepth = (1 << 17) - 1;
constexpr int64_t kMaxWideTaps = (1 << 9) - 1;
// A dense layer takes its input by rows if it is deep enough for that to save memory, and they are long enough.
constexpr int64_t kLeastRunningDepth = 1024;
constexpr int64_t kLeastRunningRow = 64;
// kHpChunk.
constexpr int64_t kChunkChannels = 32;
// With so few channels and so deep a column, the widened columns can outweigh the rows that a layer holds.
constexpr int64_t kMostLeanChannels = 8;
constexpr int64_t kLeastLeanDepth = 64;

// The integers of a product. The kernels multiply x as it is, so its zero point goes into the biases.
class Integers {
 public:
  Integers(LayerBuilder& layer, const Product& p, const std::optional<Rescale>& rescale)
      : layer_(layer),
        p_(p),
        rescale_(rescale),
        biases_(layer.constant(kBiasOperand, "bias")),
        x_zero_(layer.constant(kInputZeroOperand, "zero points")),
        weight_zeros_(layer.constant(kWeightZeroOperand, "zero points")) {}

  int64_t x_zero() const { return x_zero_ != nullptr ? read_integer(*x_zero_, 0) : 0; }
  int64_t weight_zero(int64_t o) const {
    if (weight_zeros_ == nullptr) return 0;
    return read_integer(*weight_zeros_, weight_zeros_->size() == 1 ? 0 : p_.own_channel(o));
  }
  // Less its zero point.
  int64_t weight(int64_t o, int64_t k) const {
    const int64_t index = p_.index(o, k);
    return index < 0 ? 0 : read_integer(p_.weights, index) - weight_zero(o);
  }
  bool weights_fit_int8() const {
    for (int64_t o = 0; o < p_.channels(); ++o) {
      for (int64_t k = 0; k < p_.depth(); ++k) {
        if (const int64_t w = weight(o, k); w < INT8_MIN || w > INT8_MAX) return false;
      }
    }
    return true;
  }

  // These two are for a kernel that sees `zero` where x stands for 0. The first gives 32 bits of each bias.
  std::vector<int32_t> biases(int64_t zero, uint32_t first_bit) const {
    std::vector<int32_t> words;
    for (int64_t o = 0; o < p_.channels(); ++o) {
      auto bias = static_cast<uint64_t>(biases_ != nullptr ? read_integer(*biases_, p_.own_channel(o)) : 0);
      for (int64_t k = 0; k < p_.depth(); ++k) bias -= static_cast<uint64_t>(zero * weight(o, k));
      words.push_back(static_cast<int32_t>(bias >> first_bit));
    }
    return words;
  }

  Fields rescale_fields(int64_t zero) const {
    const std::string name = list("biases", biases(zero, 0));
    if (!rescale_) return Fields().set("rounding", "kHpNone").set("biases", name);
    const int32_t zero_point = rescale_->output.zero_point;
    Fields fields = rescale_->rounding == Rescale::Rounding::kFloatEven ? float_factors() : fixed_multipliers();
    fields.set("biases", name).set("zero_point", zero_point);
    return fields.set("low", rescale_->bounds.low - zero_point).set("high", rescale_->bounds.high - zero_point);
  }

 private:
  // A vector may begin at the last channel of a group.
  template <class T>
  std::string list(std::string_view role, std::vector<T> entries) const {
    const int64_t lanes = layer_.target.lanes;
    const int64_t last_group = p_.is_depthwise() ? p_.channels() : p_.outputs;
    entries.resize(p_.channels() - last_group + round_up(last_group, lanes));
    return layer_.array(role, entries);
  }

  double multiplier(int64_t o) const { return rescale_->multiplier(p_.own_channel(o)); }

  Fields float_factors() const {
    std::vector<float> factors;
    for (int64_t o = 0; o < p_.channels(); ++o) factors.push_back(static_cast<float>(multiplier(o)));
    return Fields().set("rounding", "kHpFloatEven").set("factors", list("factors", factors));
  }

  Fields fixed_multipliers() const {
    const bool is_wide = rescale_->rounding == Rescale::Rounding::kWide;
    std::vector<int32_t> mantissas;
    std::vector<int8_t> exponents;
    for (int64_t o = 0; o < p_.channels(); ++o) {
      HpMultiplier m = split_multiplier(multiplier(o));
      if (is_wide) {
        m.mantissa = std::min(hp_shift_right(m.mantissa, 16), INT16_MAX);
      } else if (m.mantissa == 0) {
        m = kVanishingMultiplier;
      }
      mantissas.push_back(m.mantissa);
      exponents.push_back(static_cast<int8_t>(m.exponent));
    }
    const std::string_view twice = std::ranges::max(exponents) < 0 ? "kHpTwiceDown" : "kHpTwice";
    Fields fields = Fields().set("rounding", is_wide ? "kHpWide" : twice);
    return fields.set("mantissas", list("mantissas", mantissas)).set("exponents", list("exponents", exponents));
  }

  LayerBuilder& layer_;
  const Product& p_;
  const std::optional<Rescale>& rescale_;
  const Tensor* biases_;
  const Tensor* x_zero_;
  const Tensor* weight_zeros_;
};

// As [channels / lanes][across][down][lanes], for a kernel that reads x in whole vectors too.
template <class T>
std::string depthwise_weights(LayerBuilder& layer, const Product& p, const Integers& integers, int64_t lanes) {
  const int64_t taps = p.slide.taps();
  std::vector<T> weights(round_up(p.groups, lanes) * taps);
  for (int64_t o = 0; o < p.groups; ++o) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t by_columns = tap % p.slide.across.kernel * p.slide.down.kernel + tap / p.slide.across.kernel;
      weights[(o / lanes * taps + by_columns) * lanes + o % lanes] = static_cast<T>(integers.weight(o, tap));
    }
  }
  if (p.groups % lanes != 0) layer.may_read_past_the_end(lanes * static_cast<int64_t>(size_of(layer.in->dtype(0))));
  return layer.array("weights", weights);
}

Place lower_depthwise(LayerBuilder& layer, const Product& p, const Integers& integers) {
  p.slide.read(layer);
  Fields fields = p.slide.fields().set("channels", p.groups).set("sign", sign_of(layer.in->dtype(0)));
  fields.set("padding", integers.x_zero())
      .set("weights", depthwise_weights<int16_t>(layer, p, integers, layer.target.lanes));
  fields.set("rescale", integers.rescale_fields(integers.x_zero()));
  const int64_t offsets = p.slide.down.kernel + std::min(layer.target.pixels, p.slide.across.output) * p.slide.taps();
  return layer.call("depthwise", "HpDepthwise", fields, p.slide.rows(), kWordBytes * offsets + p.groups);
}

bool is_pointwise(const Product& p) {
  const auto is_plain = [](const WindowAxis& a) {
    return a.kernel == 1 && a.stride == 1 && a.input == a.output && a.pad_begin == 0;
  };
  return p.groups == 1 && is_plain(p.slide.down) && is_plain(p.slide.across);
}

// Where x is uint8, the kernels take 128 from it.
int64_t x_shift(const LayerBuilder& layer) { return 128 - sign_of(layer.in->dtype(0)); }

// With weight(o, k) + offset(o).
template <class Offset>
std::vector<int8_t> pack_groups(const Product& p, const Integers& integers, const Columns& columns, Offset offset) {
  std::vector<int8_t> weights;
  for (int64_t first = 0; first < p.channels(); first += p.outputs) {
    const auto weight = [&](int64_t o, int64_t k) { return integers.weight(first + o, k) + offset(first + o); };
    columns.pack(p.outputs, weight, weights);
  }
  return weights;
}

Place lower_columns(LayerBuilder& layer, const Product& p, const Integers& integers) {
  // A pixel is gathered before its own results, which take no more room, are written.
  p.slide.read(layer).may_be_overwritten = is_byte(layer.out.dtype) && is_pointwise(p) && p.outputs <= p.inputs;
  const Columns columns(layer.target, p.depth());
  std::vector<int8_t> zeros(p.channels());
  Fields fields = p.fields().set("columns", columns.fields());
  if (!integers.weights_fit_int8()) {
    const int64_t shift = 128 - sign_of(p.weights.dtype());
    for (int64_t o = 0; o < p.channels(); ++o) zeros[o] = static_cast<int8_t>(integers.weight_zero(o) - shift);
    fields.set("weight_zeros", layer.array("weight_zeros", zeros));
  }
  const int64_t zero = integers.x_zero() - x_shift(layer);
  fields.set("is_pointwise", is_pointwise(p) && columns.pitch == columns.length);
  fields.set("is_unsigned", x_shift(layer) != 0).set("padding", integers.x_zero());
  fields.set("weights", layer.array("weights", pack_groups(p, integers, columns, [&](int64_t o) { return zeros[o]; })));
  fields.set("rescale", integers.rescale_fields(zero));
  const int64_t pixels = std::min(layer.target.pixels, p.slide.across.output);
  return layer.call("conv", "HpConv", fields, p.slide.rows(),
                    kWordBytes * p.slide.down.kernel + columns.scratch_bytes(pixels));
}

bool has_lean_form(const LayerBuilder& layer, const Product& p, const Integers& integers) {
  return layer.target.widens_columns && p.groups == 1 && !is_pointwise(p) && p.outputs <= kMostLeanChannels &&
         p.depth() >= kLeastLeanDepth && integers.weights_fit_int8();
}

Place lower_lean(LayerBuilder& layer, const Product& p, const Integers& integers) {
  p.slide.read(layer);
  std::vector<int8_t> weights;
  pack_panels(layer.target, p.depth(), p.outputs, [&](int64_t o, int64_t k) { return integers.weight(o, k); }, weights);
  Fields fields = p.fields().set("is_unsigned", x_shift(layer) != 0).set("padding", integers.x_zero());
  fields.set("weights", layer.array("weights", weights));
  fields.set("rescale", integers.rescale_fields(integers.x_zero() - x_shift(layer)));
  return layer.call("lean_conv", "HpConv", fields, p.slide.rows(), kWordBytes * p.slide.down.kernel + p.depth());
}

// Whether each row is one vector, for kernels/dense.h.
bool is_dense(const Product& p, const Integers& integers) {
  return is_pointwise(p) && p.slide.across.output == 1 && integers.weights_fit_int8();
}

// The length of the pieces that a dense layer should take its one vector by, or 0.
int64_t running_row(const LayerBuilder& layer, const Product& p) {
  if (p.slide.rows() != 1 || !is_byte(layer.out.dtype)) return 0;
  const int64_t row = layer.written_row_bytes(0);
  const bool pays = p.inputs >= std::max(kLeastRunningDepth, 8 * p.outputs) && row >= kLeastRunningRow;
  return pays && row < p.inputs && p.inputs % row == 0 ? row : 0;
}

// HpDense, with a matrix for each `length` of the depth.
Fields dense_fields(LayerBuilder& layer, const Product& p, const Integers& integers, int64_t length) {
  std::vector<int8_t> weights;
  for (int64_t first = 0; first < p.depth(); first += length) {
    const auto weight = [&](int64_t o, int64_t k) { return integers.weight(o, first + k); };
    pack_panels(layer.target, length, p.outputs, weight, weights);
  }
  Fields fields = Fields().set("inputs", length).set("outputs", p.outputs).set("is_unsigned", x_shift(layer) != 0);
  fields.set("weights", layer.array("weights", weights));
  return fields.set("rescale", integers.rescale_fields(integers.x_zero() - x_shift(layer)));
}

Place lower_dense(LayerBuilder& layer, const Product& p, const Integers& integers) {
  const int64_t piece = running_row(layer, p);
  const int64_t length = piece > 0 ? piece : p.inputs;
  const int64_t scratch_bytes = x_shift(layer) != 0 ? length : 0;
  const Fields fields = dense_fields(layer, p, integers, length);
  if (scratch_bytes == 0) layer.may_read_past_the_end(vector_overrun(layer.target, length));
  if (piece == 0) {
    // It has done with x before it writes, if it copied x or holds all its sums at once.
    const bool reads_first = scratch_bytes > 0 || p.outputs <= kChunkChannels;
    p.slide.read(layer).may_be_overwritten = reads_first && is_byte(layer.out.dtype) && p.outputs <= p.inputs;
    return layer.call("dense", "HpDense", fields, p.slide.rows(), scratch_bytes);
  }
  const int64_t rows = p.inputs / piece;
  layer.read_in_step(0, rows);
  layer.accumulate(round_up(p.outputs, kWordBytes) + kWordBytes * round_up(p.outputs, kPanelChannels));
  return layer.call("running_dense", "HpRunningDense", Fields().set("dense", fields).set("rows", rows), rows,
                    scratch_bytes);
}

Place lower_wide(LayerBuilder& layer, const Product& p, const Integers& integers) {
  if (!integers.weights_fit_int8()) throw unsupported("with int16, its weights less their zero points must fit int8");
  if (p.depth() > kMaxWideDepth) throw unsupported("with int16, it may sum only {} products", kMaxWideDepth);
  p.slide.read(layer);
  const bool is_depthwise = p.is_depthwise() && p.depth() <= kMaxWideTaps && layer.in->dtype(0) == DType::kInt16;
  const int64_t zero = integers.x_zero() - (is_depthwise ? 0 : 128);
  Fields fields = p.fields().set("sign", sign_of(layer.in->dtype(0))).set("output_sign", sign_of(layer.out.dtype));
  fields.set("padding", integers.x_zero()).set("high_biases", layer.array("high_biases", integers.biases(zero, 32)));
  fields.set("rescale", integers.rescale_fields(zero));
  const int64_t lines = kWordBytes * p.slide.down.kernel;
  if (is_depthwise) {
    fields.set("weights", depthwise_weights<int8_t>(layer, p, integers, 4));
    return layer.call("wide_depthwise", "HpWideConv", fields, p.slide.rows(),
                      lines + kWordBytes * p.depth() + 2 * p.groups);
  }
  const Columns columns(layer.target, p.depth());
  fields.set("pitch", columns.pitch).set("depth", columns.depth);
  fields.set("weights", layer.array("weights", pack_groups(p, integers, columns, [](int64_t /*o*/) { return 0; })));
  return layer.call("wide_conv", "HpWideConv", fields, p.slide.rows(), lines + columns.scratch_bytes(2));
}

}  // namespace

Place lower_integer_product(LayerBuilder& layer, const Product& p, const std::optional<Rescale>& rescale) {
  const Integers integers(layer, p, rescale);
  const bool has_wide_results = rescale && (!is_byte(layer.out.dtype) || rescale->rounding == Rescale::Rounding::kWide);
  if (!is_byte(layer.in->dtype(0)) || has_wide_results) return lower_wide(layer, p, integers);
  if (p.is_depthwise() && p.slide.taps() <= kMaxDepthwiseTaps) return lower_depthwise(layer, p, integers);
  if (has_lean_form(layer, p, integers) && layer.wants_lean_form()) return lower_lean(layer, p, integers);
  return is_dense(p, integers) ? lower_dense(layer, p, integers) : lower_columns(layer, p, integers);
}

}  // namespace halfpixel::micro
