// Kernels that reorder elements of any type.
#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

using Block = hn::Full128<uint8_t>;

// Vectors are loaded and stored as bytes, which need no alignment.
template <class Lanes>
HWY_INLINE hn::Vec<Lanes> load_as(Lanes lanes, const std::byte* from) {
  return hn::BitCast(lanes, hn::LoadU(hn::Repartition<uint8_t, Lanes>(), reinterpret_cast<const uint8_t*>(from)));
}

template <class Lanes>
HWY_INLINE void store_as(Lanes /*lanes*/, hn::Vec<Lanes> value, std::byte* to) {
  const hn::Repartition<uint8_t, Lanes> bytes;
  hn::StoreU(hn::BitCast(bytes, value), bytes, reinterpret_cast<uint8_t*>(to));
}

HWY_INLINE hn::Vec<Block> take(Block /*lanes*/, hn::Vec<Block> so_far, hn::Vec<Block> window, hn::Vec<Block> choice) {
  return hn::Or(so_far, hn::TableLookupBytesOr0(window, choice));
}

HWY_INLINE hn::Vec<Ints> take(Ints lanes, hn::Vec<Ints> so_far, hn::Vec<Ints> window, hn::Vec<Ints> choice) {
#if HALFPIXEL_PORTABLE
  // Plain loops would read before the vector for a negative lane, and for bytes they check.
  const auto bytes = hn::Add(hn::Mul(choice, hn::Set(lanes, 0x04040404)), hn::Set(lanes, 0x03020100));
  const auto taken = hn::TableLookupBytesOr0(window, bytes);
#else
  const auto taken = hn::TableLookupLanes(window, hn::IndicesFromVec(lanes, choice));
#endif
  return hn::IfThenElse(hn::Lt(choice, hn::Zero(lanes)), so_far, taken);
}

// The first few windows are not a loop, since a branch that is never taken costs less than one that turns back.
template <class Lanes>
HWY_INLINE void permute(ByteRows rows, const Permutation how) {
  constexpr int64_t kBytes = sizeof(hn::Vec<Lanes>);
  constexpr int64_t kUnrolled = 4;
  const Lanes lanes;
  const int64_t last = how.row_bytes - kBytes;
  for (; rows.count > 0; --rows.count, rows.from += rows.from_step, rows.to += rows.to_step) {
    const int64_t* offset = how.offsets;
    const std::byte* choice = how.choices;
    for (int64_t at = 0; at < how.row_bytes; at += kBytes, offset += how.windows, choice += how.windows * kBytes) {
      auto result = hn::Zero(lanes);
      const auto take_window = [&](int64_t i) HALFPIXEL_INLINE {
        result = take(lanes, result, load_as(lanes, rows.from + offset[i]), load_as(lanes, choice + i * kBytes));
      };
      take_window(0);
      if (how.windows > 1) take_window(1);
      if (how.windows > 2) take_window(2);
      if (how.windows > 3) take_window(3);
      for (int64_t i = kUnrolled; HWY_UNLIKELY(i < how.windows); ++i) take_window(i);
      store_as(lanes, result, rows.to + (at < last ? at : last));
    }
  }
}

// Interleaving the first half of the vectors with the second rotates the bits of (vector, lane) by one. So doing that
// once for each bit of a lane's number swaps the two.
template <class T>
HWY_INLINE void transpose_square(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
  constexpr int kSide = kBlockBytes / sizeof(T);
  const hn::Full128<T> lanes;
  hn::Vec<hn::Full128<T>> square[kSide];
  HALFPIXEL_UNROLL
  for (int i = 0; i < kSide; ++i, advance(from, from_step)) square[i] = load_as(lanes, from);
  HALFPIXEL_UNROLL
  for (int bit = 0; bit < __builtin_ctz(kSide); ++bit) {
    hn::Vec<hn::Full128<T>> mixed[kSide];
    HALFPIXEL_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(lanes, square[i], square[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(lanes, square[i], square[i + kSide / 2]);
    }
    HALFPIXEL_UNROLL
    for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
  }
  HALFPIXEL_UNROLL
  for (int i = 0; i < kSide; ++i, advance(to, to_step)) store_as(lanes, square[i], to);
}

// The last square on each axis ends with it.
template <class T>
void transpose_squares(const ByteRows rows, int64_t columns, int64_t column_step) {
  constexpr int64_t kBytes = sizeof(T);
  constexpr int64_t kSide = kBlockBytes / kBytes;
  for (int64_t next_row = 0; next_row < rows.count; next_row += kSide) {
    const int64_t row = std::min(next_row, rows.count - kSide);
    for (int64_t next_column = 0; next_column < columns; next_column += kSide) {
      const int64_t column = std::min(next_column, columns - kSide);
      transpose_square<T>(rows.from + column * column_step + row * kBytes, column_step,
                          rows.to + row * rows.to_step + column * kBytes, rows.to_step);
    }
  }
}

}  // namespace

void permute_bytes(const ByteRows& rows, const Permutation& how) { permute<Block>(rows, how); }
void permute_words(const ByteRows& rows, const Permutation& how) { permute<Ints>(rows, how); }

void transpose_blocks(const ByteRows& rows, int64_t columns, int64_t column_step, int64_t element_bytes) {
  if (element_bytes == 1) return transpose_squares<uint8_t>(rows, columns, column_step);
  if (element_bytes == 2) return transpose_squares<uint16_t>(rows, columns, column_step);
  transpose_squares<uint64_t>(rows, columns, column_step);
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
