#include "formats/tflite/tables.hpp"

#include "core/elements.hpp"
#include "core/error.hpp"
#include "graph/compose.hpp"
#include "ops/lookup.hpp"
#include "ops/quantization.hpp"

namespace halfpixel::tflite {

ValueId tabulate(Builder& builder, std::string name, ValueId x, DType to, const IntegerFunction& function) {
  if (!is_quantized_type(builder.dtype(x))) throw invalid("takes quantised values, got {}", builder.dtype(x));
  const Bounds from = bounds_of(builder.dtype(x));
  const Bounds limits = bounds_of(to);
  Tensor table = Tensor::uninitialized(to, {from.high - from.low + 1});
  bool is_identity = to == builder.dtype(x);
  for (int32_t raw = from.low; raw <= from.high; ++raw) {
    const int32_t result = saturate(function(raw), limits);
    write_integer(table, raw - from.low, result);
    is_identity = is_identity && result == raw;
  }
  return is_identity ? x : builder.add(Lookup{std::move(name)}, {x, builder.constant(std::move(table))});
}

ValueId tabulate_pairs(Builder& builder, const std::string& name, ValueId a, ValueId b, DType to,
                       const std::function<int64_t(int32_t, int32_t)>& function) {
  if (size_of(builder.dtype(a)) != 1 || size_of(builder.dtype(b)) != 1) throw unsupported("has no int16 form");
  const int32_t a_offset = bounds_of(builder.dtype(a)).low - INT8_MIN;
  const int32_t b_offset = bounds_of(builder.dtype(b)).low;
  // The pair as one int16, with a in the high byte.
  const ValueId high = tabulate(builder, "Cast", a, DType::kInt16, [&](int32_t raw) { return (raw - a_offset) * 256; });
  const ValueId low = tabulate(builder, "Cast", b, DType::kInt16, [&](int32_t raw) { return raw - b_offset; });
  return tabulate(builder, name, binary(builder, Binary::Kind::kAdd, high, low), to,
                  [&](int32_t pair) { return function((pair >> 8) + a_offset, (pair & 255) + b_offset); });
}

}  // namespace halfpixel::tflite
