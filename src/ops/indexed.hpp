// Operators that read or write the places that a tensor of indices names. A negative index counts from the end of
// its axis, and one out of range is an error.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "ops/op.hpp"

namespace halfpixel {

// out[i, j, k] = x[i, indices[i, j, k], k], for axis 1. (x, indices)
struct GatherElements {
  int64_t axis;

  static std::string_view name() { return "GatherElements"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

// Each row of k indices picks a slice of x, by the k axes after the batch axes.
// (x [batch..., picked..., slice...], indices [batch..., rows..., k]) -> [batch..., rows..., slice...]
struct GatherND {
  int64_t batch_axes = 0;

  static std::string_view name() { return "GatherND"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

// What an update does to the element that it lands on. Updates apply in order.
enum class ScatterUpdate { kReplace, kAdd, kMul, kMin, kMax };

// Integers wrap.
template <class T>
inline T combine(ScatterUpdate update, T old, T given) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  switch (update) {
    case ScatterUpdate::kReplace: break;
    case ScatterUpdate::kAdd: return static_cast<T>(static_cast<Wrapping>(old) + static_cast<Wrapping>(given));
    case ScatterUpdate::kMul: return static_cast<T>(static_cast<Wrapping>(old) * static_cast<Wrapping>(given));
    case ScatterUpdate::kMin: return std::isnan(given) ? given : std::min(old, given);
    case ScatterUpdate::kMax: return std::isnan(given) ? given : std::max(old, given);
  }
  return given;
}

// A copy of x, updated at the places that GatherElements would read. (x, indices, updates)
struct ScatterElements {
  int64_t axis;
  ScatterUpdate update = ScatterUpdate::kReplace;

  static std::string_view name() { return "ScatterElements"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

// A copy of x, updated at the places that GatherND would read. (x, indices, updates)
struct ScatterND {
  ScatterUpdate update = ScatterUpdate::kReplace;

  static std::string_view name() { return "ScatterND"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
};

}  // namespace halfpixel
