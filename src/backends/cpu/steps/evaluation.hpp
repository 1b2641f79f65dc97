// A step that runs an operator's own loops, for those that are fast enough once they are divided or given a kernel.
#pragma once

#include <span>
#include <string_view>

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

struct Evaluation {
  // It fills the part of the results that these units stand for.
  void (*run)(const Op& op, const Kernels& kernels, const Operands& in, std::span<Tensor> out, Interval units);
  int64_t units = 1;
  double cycles = 0;
};

void lower_to_evaluation(Lowering& lowering, const Node& node, const Evaluation& evaluation, std::string_view kernel);

}  // namespace halfpixel::cpu
