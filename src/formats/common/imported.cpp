#include "formats/common/imported.hpp"

#include "graph/rewriter.hpp"

namespace halfpixel {
namespace {

// Makes a constant of each variable that `is_frozen`, which is given its input and its output.
template <class Test>
void freeze_where(Imported& model, const Test& is_frozen) {
  if (model.state.empty()) return;
  const Graph& graph = model.graph;
  Rewriter rewriter(graph, /*specialized=*/false);
  Builder& builder = rewriter.builder();
  for (const ValueId id : std::span(graph.inputs).first(model.inputs.size()))
    rewriter.bind(id, builder.input(graph.type(id)));
  ValueIds outputs(graph.outputs.begin(), graph.outputs.begin() + std::ssize(model.outputs));
  std::vector<StateVariable> kept;
  for (size_t i = 0; i < model.state.size(); ++i) {
    const ValueId before = graph.inputs[model.inputs.size() + i];
    const ValueId after = graph.outputs[model.outputs.size() + i];
    if (is_frozen(before, after)) {
      rewriter.bind(before, builder.constant(model.state[i].initial));
      continue;
    }
    rewriter.bind(before, builder.input(graph.type(before)));
    outputs.push_back(after);
    kept.push_back(model.state[i]);
  }
  for (const Node& node : graph.nodes) rewriter.copy(node);
  outputs = rewriter[outputs];
  model.graph = std::move(builder).finish(std::move(outputs));
  model.state = std::move(kept);
}

}  // namespace

void freeze_unchanged_state(Imported& model) { freeze_where(model, std::equal_to()); }

void freeze_state(Imported& model) {
  freeze_where(model, [](ValueId /*before*/, ValueId /*after*/) { return true; });
}

}  // namespace halfpixel
