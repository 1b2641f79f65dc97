#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "support/random_graph.hpp"

namespace halfpixel::test {

// Inputs, outputs and the arena each end at a page that faults, and the arena starts full of NaNs.
std::vector<Tensor> run_guarded(const Executable& executable, const Graph& graph, const std::vector<Tensor>& inputs,
                                int threads);
std::vector<Tensor> run_reference(const Graph& graph, const std::vector<Tensor>& inputs);

// Empty if types are equal, integers within `steps`, and floats within `tolerance` of the largest expected magnitude.
std::string mismatch(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, double tolerance,
                     int steps = 0);

// An emulator is too slow for them all, so the environment may name a percentage.
int seeds_to_run(int seeds);

struct Property {
  int seeds = 300;
  double tolerance = 1e-5;
  // Some step of some graph must have run on a kernel whose name holds this, so that declining everything cannot pass.
  std::string kernel;
  Precision precision = Precision::kExact;
  bool hides_float16 = false;  // Which an Arm core would otherwise prefer to bfloat16.
  // No step whose operator's name starts with one of these may run on the reference.
  std::vector<std::string> have_kernels = {};
};

// Holds the CPU backend to the reference on graphs whose outputs make() returns: on every instruction set that this
// machine has, on one thread and several, and with caches so small that everything which can run in bands does.
void expect_cpu_matches_reference(const Property& property,
                                  const std::function<std::vector<ValueId>(RandomGraph&)>& make);

}  // namespace halfpixel::test
