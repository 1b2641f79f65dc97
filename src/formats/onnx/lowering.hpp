// What several parts of the table of rules share.
//
// ONNX lets no caller change a dimension that the file fixes. So, unlike a pass, a rule may rely on any dimension that
// is known; it must only be ready for kUnknown.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "graph/compose.hpp"
#include "ops/softmax.hpp"
#include "ops/unary.hpp"

namespace halfpixel::onnx {

// The lengths of x's axes from `first` up to `last`, as a list: a constant if they are all known.
ValueId sizes_of(Builder& builder, ValueId x, size_t first, size_t last);
inline ValueId sizes_of(Builder& builder, ValueId x) { return sizes_of(builder, x, 0, builder.rank(x)); }

// first, first + 1, ..., last - 1
Shape axes_between(size_t first, size_t last);

// From [N, C, spatial...] to [N, spatial..., C], and back.
ValueId channels_last(Builder& builder, ValueId x);
ValueId channels_first(Builder& builder, ValueId x);

inline ValueId unary(Builder& builder, Unary::Kind kind, ValueId x) { return builder.add(Unary{kind}, {x}); }
// x * factor, or x itself for a factor of 1.
ValueId scaled(Builder& builder, ValueId x, double factor);

// As in NumPy, a list is one row on the left of a product or one column on the right, and the result loses that axis.
struct Matrices {
  ValueId left;
  ValueId right;
  Shape added;  // The axes to squeeze from the product.
};
Matrices as_matrices(Builder& builder, ValueId left, ValueId right);

// As before opset 13: over the axis and all those after it, together.
ValueId softmax_from_axis(Builder& builder, const Softmax& op, ValueId x);

// Each throws Error unless its condition holds. `role` is what the message calls the value.
void expect_rank(const Builder& builder, ValueId x, std::string_view role, size_t least, size_t most = kMaxRank);
// Broadcasting `x` against `target` leaves the target's shape as it is.
void expect_broadcasts_to(const Builder& builder, ValueId x, std::string_view role, ValueId target);

}  // namespace halfpixel::onnx
