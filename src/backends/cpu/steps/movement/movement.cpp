#include "backends/cpu/steps/movement/movement.hpp"

#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/indexed.hpp"
#include "ops/pad.hpp"
#include "ops/rearrange.hpp"
#include "ops/reshape.hpp"

namespace halfpixel::cpu {
namespace {

bool only_moves(const Op& op) {
  return is_strided_read(op) ||
         op.is<Reshape, Concat, Pad, Gather, GatherElements, GatherND, ScatterElements, ScatterND>();
}

// A wrong guess costs only a change of form.
bool comes_unsigned(const Graph& graph, ValueId id) {
  constexpr int kMaxDepth = 16;
  if (graph.dtype(id) != DType::kInt8) return false;
  for (int depth = 0; depth < kMaxDepth; ++depth) {
    const Node* producer = graph.producer(id);
    if (producer == nullptr || !only_moves(producer->op)) return producer != nullptr;
    id = producer->inputs[0];
  }
  return true;
}

}  // namespace

MovedPorts::MovedPorts(Lowering& lowering, const Node& node)
    : lowering_(lowering), is_unsigned_(comes_unsigned(lowering.graph, node.inputs[0])) {}

Port MovedPorts::read(ValueId id) const {
  return is_unsigned_ ? lowering_.read_unsigned(id, kDenseExact) : lowering_.read(id, kDenseExact);
}

Port MovedPorts::write(ValueId id) const {
  return is_unsigned_ ? lowering_.write_unsigned(id) : lowering_.write(id, kDense);
}

}  // namespace halfpixel::cpu
