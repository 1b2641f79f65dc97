// Random graphs whose sizes are open, for the tests and the fuzzer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/common/var.hpp"
#include "runtime/runner.hpp"
#include "support/random_graph.hpp"

namespace halfpixel::test {

// Each block takes and gives [batch, channels, height, width], of which only the channels are known.
Var mixed(RandomGraph& g, Var x, int64_t channels);
Var transposed_convolution(RandomGraph& g, Var x);
Var padded_to_even(RandomGraph& g, Var x);
Var self_attention(RandomGraph& g, Var x);

// With the input "x" and the output "y".
std::unique_ptr<LoadedModel> model_of(const Graph& graph);
Tensor run_on(Runner& runner, const Tensor& x);

// Says what is wrong with these outputs of a graph of one size, or nothing.
using FaultFinder = std::function<std::string(std::vector<Tensor>, const Graph&, const std::vector<Tensor>& inputs)>;

struct StreamOutcome {
  std::string fault;
  int64_t answers = 0;  // The other inputs were invalid for the graph.
  int64_t compilations = 0;
};

// Runs one model of a few random blocks on so many random sizes. `g` must not be specialised.
StreamOutcome try_random_stream(RandomGraph& g, int sizes, const FaultFinder& find_fault);

}  // namespace halfpixel::test
