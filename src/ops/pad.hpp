#pragma once

#include "ops/op.hpp"

namespace halfpixel {

// Extends the listed axes, by default all. Negative amounts crop, before anything is added.
// (x, amounts [begins..., ends...], optional constant, optional axes)
struct Pad {
  enum class Mode {
    kConstant,   // 0 0 | a b c
    kEdge,       // a a | a b c
    kReflect,    // c b | a b c
    kSymmetric,  // b a | a b c
    kWrap,       // b c | a b c
  };
  struct Amounts {
    Shape begin;
    Shape end;
  };
  Mode mode = Mode::kConstant;

  static constexpr uint32_t kShapeOperands = operand_set(1, 3);
  static std::string_view name() { return "Pad"; }
  TensorType infer(const Operands& in) const;
  void evaluate(const Operands& in, Tensor& out) const;
  static Shape axes(const Operands& in);
  // For every axis of x.
  static Amounts amounts(const Operands& in);
  // The input position that output x copies on one axis, or -1 for the constant.
  int64_t source(int64_t x, int64_t length, int64_t begin, int64_t end) const;
};

}  // namespace halfpixel
