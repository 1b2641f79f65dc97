#include "ops/lookup.hpp"

#include "core/error.hpp"
#include "ops/quantization.hpp"

namespace halfpixel {
namespace {

// Taking away the lowest value of a signed type only flips the top bit. The result may lie over x.
template <class Index, class Entry>
void look_up(const Operands& in, Tensor& out) {
  const auto flip = static_cast<Index>(bounds_of(in.dtype(0)).low);
  const auto* x = reinterpret_cast<const Index*>(in[0].data());
  const auto* table = reinterpret_cast<const Entry*>(in[1].data());
  auto* results = reinterpret_cast<Entry*>(out.data());
  const size_t count = out.size();
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i) results[i] = table[x[i] ^ flip];
}

template <class Index>
void look_up_by_size(const Operands& in, Tensor& out) {
  switch (size_of(out.dtype())) {
    case 1: return look_up<Index, uint8_t>(in, out);
    case 2: return look_up<Index, uint16_t>(in, out);
    case 4: return look_up<Index, uint32_t>(in, out);
    default: return look_up<Index, uint64_t>(in, out);
  }
}

}  // namespace

TensorType Lookup::infer(const Operands& in) {
  in.expect_count(2);
  if (!is_integer(in.dtype(0)) || size_of(in.dtype(0)) > 2) {
    throw invalid("takes 8-bit or 16-bit integers, got {}", in.dtype(0));
  }
  const Bounds range = bounds_of(in.dtype(0));
  const int64_t entries = range.high - range.low + 1;
  if (in.shape(1) != Shape{entries}) throw invalid("needs a table of {} entries, got shape {}", entries, in.shape(1));
  return {in.dtype(1), in.shape(0)};
}

void Lookup::evaluate(const Operands& in, Tensor& out) {
  size_of(in.dtype(0)) == 1 ? look_up_by_size<uint8_t>(in, out) : look_up_by_size<uint16_t>(in, out);
}

}  // namespace halfpixel
