// Rewrites from Graph to Graph. Each keeps the inputs, the outputs, the nodes' names and the answer, and returns
// the graph itself if it finds nothing to do.
#pragma once

#include <functional>
#include <span>

#include "graph/graph.hpp"

namespace halfpixel {

// A copy for inputs of these static types, with the shape arithmetic folded. An input that comes with its value is
// replaced by it. Every shape operand must become a constant (see split_stages).
Graph specialize(const Graph& graph, std::span<const Sized> inputs);
// The same for several examples of the inputs at once. The sizes in which they differ vary (see
// graph/size_program.hpp).
Graph specialize(const Graph& graph, std::span<const std::vector<Sized>> examples);

// Moves transposes towards the outputs, through every operator that has no layout, so that they meet and cancel.
Graph sink_transposes(Graph graph);

// Turns float operators between Dequantize and Quantize into integer ones, which may move a result that is within
// rounding of a tie. It then folds the Dequantize nodes of constants that are left.
Graph fuse_quantized(Graph graph);

// Recognises Swish, HardSwish and Gelu where a file spells them out.
Graph recognize_activations(Graph graph);

// Each makes one node of that formula, however a file spells it out. They are for a backend that has kernels for the
// results, and the graph must be specialised.
Graph recognize_normalizations(Graph graph);
Graph recognize_attention(Graph graph);
Graph recognize_squares(Graph graph);

// Folds zero padding before a convolution into its window, and a scale and shift after it into its weights.
Graph fold_into_convolutions(Graph graph);

// Rewrites each Resize that `keeps` turns down as gathers and weighted sums, for a device that lacks its mode. The
// lengths of its axes must be final, as in a specialised graph.
Graph spell_resizes(const Graph& graph, const std::function<bool(const Graph&, const Node&)>& keeps);

// If the graph itself has Noise nodes, it gains a last input, which is their key.
Graph feed_noise(Graph graph);
bool has_noise(const Graph& graph);

// The passes that serve every backend. It runs once when a model is loaded, so that its plans share the
// folded weights, and again once it is specialised, when known shapes allow more.
inline Graph simplify(Graph graph) {
  return fold_into_convolutions(recognize_activations(fuse_quantized(sink_transposes(std::move(graph)))));
}

}  // namespace halfpixel
