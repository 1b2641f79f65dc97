#include "backends/cpu/lowering.hpp"

#include <algorithm>

#include "backends/cpu/steps/steps.hpp"
#include "backends/cpu/subnormals.hpp"
#include "core/cancellation.hpp"
#include "halfpixel/error.hpp"
#include "ops/attention.hpp"
#include "ops/concat.hpp"
#include "ops/pad.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"

namespace halfpixel::cpu {
namespace {

// A node takes about a microsecond, unless it packs weights, and then the weight cache has a checkpoint.
constexpr size_t kNodesBetweenCheckpoints = 16;

// Steps are added for some values that in the end nothing reads, such as a transpose that a convolution looks through.
void drop_unread_steps(Program& program) {
  std::vector<bool> is_read(program.buffers.size());
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    const bool is_needed = std::ranges::any_of((*step)->outputs, [&](const Port& port) {
      return is_read[port.buffer] || program.buffers[port.buffer].home == Buffer::Home::kOutput;
    });
    if (!is_needed) {
      step->reset();
      continue;
    }
    for (const Port& port : (*step)->inputs) is_read[port.buffer] = true;
  }
  std::erase(program.steps, nullptr);
}

// Importers cut and pad a state to the batch's size, which it nearly always has.
bool changes_nothing(const Graph& graph, const Node& node) {
  constexpr size_t kSliceSteps = 4;
  if (!node.op.is<Slice, Pad>() || graph.shape(node.inputs[0]) != graph.shape(node.outputs[0])) return false;
  if (node.op.is<Slice>()) return node.input(kSliceSteps) == kAbsent;
  const GraphOperands in(graph, node.inputs);
  return in->known(1) && in->known(3) && std::ranges::none_of(Pad::amounts(in).begin, std::identity());
}

}  // namespace

Extents extents_of(const Shape& shape) {
  const int64_t channels = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
  const int64_t width = shape.size() >= 4 ? std::max<int64_t>(shape[shape.size() - 2], 1) : 1;
  return {shape.element_count() / channels / width, width, channels};
}

Lowering::Lowering(const Graph& source, const Machine& target, WeightCache& cache, SharedLowering& shared)
    : graph(source),
      machine(target),
      bytes(target.byte_kernels()),
      weights(cache),
      shared_(shared),
      places_(source.values.size()),
      is_lowered_(source.nodes.size()) {
  program_.names = shared.names;
  program_.buffers.reserve(source.nodes.size() + source.inputs.size());
  program_.steps.reserve(source.nodes.size());
}

Program Lowering::run() && {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    bind(graph.inputs[i], add_buffer(graph.type(graph.inputs[i]), Buffer::Home::kInput));
    program_.buffers.back().index = i;
  }
  for (const Node& node : graph.nodes) {
    if (shared_.is_put_off[index_of(node)]) continue;
    if (index_of(node) % kNodesBetweenCheckpoints == 0) checkpoint();
    try {
      lower(node);
    } catch (const Error& error) {
      throw error.within(describe_node(node.name, node.op.name()));
    }
  }
  place_outputs();
  drop_unread_steps(program_);
  return std::move(program_);
}

void Lowering::lower(const Node& node) {
  if (is_lowered_[index_of(node)]) return;
  is_lowered_[index_of(node)] = true;
  for (const ValueId id : node.inputs) {
    if (id != kAbsent && !node.op.is<Attention>()) catch_up(id);
  }
  const auto is_empty = [&](ValueId id) { return id != kAbsent && graph.shape(id).element_count() == 0; };
  if (std::ranges::all_of(node.outputs, is_empty)) {
    for (const ValueId id : node.outputs) write(id, kDense);
    return;
  }
  // Only Concat's kernel takes empty operands.
  const bool has_kernel = !is_empty(node.input(0)) || node.op.is<Concat>();
  if (!has_kernel || !(lower_lazily(node) || lower_to_kernel(*this, node))) lower_to_reference(*this, node);
}

bool Lowering::lower_lazily(const Node& node) {
  const ValueId x = node.input(0);
  Place& result = places_[node.outputs[0]];
  if (node.op.is<Reshape>() || changes_nothing(graph, node)) {
    // A map that has been shuffled into memory need not be again, just to be an output.
    const bool is_done = places_[x].map && places_[x].port && std::ranges::count(graph.outputs, node.outputs[0]) > 0;
    if (graph.dtype(x) == DType::kFloat32 && !is_done) result.map = map_of(x);
    if (result.map) return true;
    const Port port = places_[x].unsigned_port ? *places_[x].unsigned_port : read(x, kDenseExact);
    bind(node.outputs[0], reshaped(port, graph.shape(node.outputs[0])));
    return true;
  }
  result.map = map_channels(graph, node, [&](ValueId id) { return map_of(id); });
  // The operands' maps may have pixels of the wrong size, after a reshape: try those of their own shapes.
  const auto has_map = [&](ValueId id) { return id != kAbsent && places_[id].map; };
  if (!result.map && std::ranges::any_of(node.inputs, has_map))
    result.map = map_channels(graph, node, [&](ValueId id) { return identity_map(graph, id); });
  return result.map.has_value();
}

std::optional<ChannelMap> Lowering::map_of(ValueId id) const {
  const Place& place = places_[id];
  const bool is_reshaped =
      place.map && graph.shape(id).element_count() != place.map->pixels * extents_of(graph.shape(id)).channels;
  return place.map && (!place.is_in_memory() || is_reshaped) ? place.map : identity_map(graph, id);
}

void Lowering::catch_up(ValueId id) {
  const int32_t producer = graph.values[id].producer;
  if (producer >= 0 && shared_.is_put_off[producer]) lower(graph.nodes[producer]);
}

void Lowering::emit(std::unique_ptr<Step> step, const Node& node, std::string_view kernel) {
  step->keeps_subnormals |= !is_float_product(node.op) || is_magnified(node.outputs[0]);
  const SharedLowering::Names& names = (*shared_.names)[index_of(node)];
  StepLabel& profile = step->profile;
  profile.name = names.node;
  profile.op = names.op;
  profile.kernel = kernel;
  if (!step->outputs.empty() && step->outputs[0].is_half) profile.kernel.insert(0, "float16 ");
  profile.shape = graph.shape(node.outputs[0]);
  // A Concat has a step for each operand, and counting looks at them all.
  if (!node.op.is<Concat>()) profile.multiply_adds = multiply_adds(graph, node);
  program_.steps.push_back(std::move(step));
}

// A step writes straight into the caller's tensor unless another reads that value past its end.
void Lowering::place_outputs() {
  for (const ValueId id : graph.outputs) locate(id);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    Port port = locate(graph.outputs[i]);
    const Buffer& present = program_.buffers[port.buffer];
    if (present.home != Buffer::Home::kArena || present.is_over_read || !is_whole(port)) {
      port = copied(graph.outputs[i], port, Buffer::Home::kOutput);
    }
    Buffer& buffer = program_.buffers[port.buffer];
    buffer.home = Buffer::Home::kOutput;
    buffer.index = i;
    buffer.is_dense = true;
  }
}

}  // namespace halfpixel::cpu
