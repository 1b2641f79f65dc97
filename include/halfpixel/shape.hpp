#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "halfpixel/export.hpp"

namespace halfpixel {

inline constexpr size_t kMaxRank = 12;
// A dimension that is not known until the model is given its inputs.
inline constexpr int64_t kUnknown = -1;

// One integer an axis, stored inline so that no run allocates. Growing past kMaxRank throws Error.
class HALFPIXEL_API Shape {
 public:
  using value_type = int64_t;
  using iterator = int64_t*;
  using const_iterator = const int64_t*;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const int64_t> dims);
  static Shape filled(size_t rank, int64_t value);

  size_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t& operator[](size_t axis) { return dims_[axis]; }
  int64_t operator[](size_t axis) const { return dims_[axis]; }
  int64_t& back() { return dims_[rank_ - 1]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  int64_t* begin() { return dims_.data(); }
  int64_t* end() { return dims_.data() + rank_; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }

  void push_back(int64_t dim);
  void append(const Shape& dims);
  // The axes from `first` up to, but not including, `last`.
  Shape slice(size_t first, size_t last) const { return Shape(std::span(begin() + first, last - first)); }

  bool is_static() const { return std::find(begin(), end(), kUnknown) == end(); }
  // The product of the dimensions, or kUnknown if one of them is. Throws Error if it overflows.
  int64_t element_count() const;

  bool operator==(const Shape& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  std::array<int64_t, kMaxRank> dims_{};
  size_t rank_ = 0;
};

// As in "[1, 3, -1, -1]".
HALFPIXEL_API std::string to_string(const Shape& shape);

}  // namespace halfpixel
