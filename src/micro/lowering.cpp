#include "micro/lowering.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "micro/tables.hpp"
#include "ops/concat.hpp"

namespace halfpixel::micro {
namespace {

// These keep every index of the kernels within 32 bits, and the planner quick.
constexpr int64_t kMaxConstantBytes = int64_t{64} << 20;
constexpr size_t kMaxNodes = 4096;
constexpr int64_t kMaxReach = int64_t{1} << 20;

void check_size(const Graph& graph) {
  if (graph.nodes.size() > kMaxNodes) {
    throw over_limit("it has {} nodes, and the limit for a microcontroller is {}", graph.nodes.size(), kMaxNodes);
  }
  size_t bytes = 0;
  for (const Value& value : graph.values) bytes += value.constant.byte_size();
  if (bytes > kMaxConstantBytes) {
    throw over_limit("its weights take {} bytes, and the limit for a microcontroller is {} MiB", bytes,
                     kMaxConstantBytes >> 20);
  }
}

// Nodes by their operator and the reason.
using Lacks = std::map<std::pair<std::string, std::string>, std::vector<std::string>>;

Error lacks_error(const Lacks& lacks) {
  std::string lines;
  for (const auto& [lack, nodes] : lacks) {
    const std::string others = nodes.size() > 1 ? text(" and {} more", nodes.size() - 1) : "";
    lines += text("\n  {} (node {}{}): {}", lack.first, quote(nodes[0]), others, lack.second);
  }
  return unsupported("the microcontroller kernels lack what the model needs; export it from its framework without:{}",
                     lines);
}

void lower_node(LayerBuilder& layer) {
  if (!lower_product(layer) && !lower_reduction(layer) && !lower_movement(layer) && !lower_interpolation(layer) &&
      !lower_recurrent(layer) && !lower_detection(layer) && !lower_elementwise(layer)) {
    throw unsupported("there is no kernel for it");
  }
}

void read_by_rows(Input& input, const TensorType& type, int64_t rows, LayerBuilder::Needs needs) {
  input.row_bytes = static_cast<int64_t>(type.byte_size()) / std::max<int64_t>(rows, 1);
  input.reads = [row_bytes = input.row_bytes, needs = std::move(needs)](int64_t row) {
    const Interval needed = needs(row);
    return Interval{needed.begin * row_bytes, needed.end * row_bytes};
  };
}

}  // namespace

Program lower(const Graph& graph, const Signature& signature, const Target& target) {
  check_size(graph);
  Program program;
  Storage storage(graph, signature, program);
  Lacks lacks;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    const ValueId result = node.outputs[0];
    // Concat passes over an empty tensor, and whatever else reads one is refused.
    const bool makes_nothing = node.outputs.size() == 1 && graph.type(result).byte_size() == 0;
    if (makes_nothing || storage.is_alias(node)) continue;
    try {
      // Before any table is built to their sizes.
      for (const ValueId id : {node.input(0), result}) {
        if (id == kAbsent) continue;
        check_bytes(graph.type(id));
        if (graph.type(id).byte_size() == 0 && !node.op.is<Concat>()) check_tensor(graph.type(id));
      }
      for (const ValueId id : node.inputs) {
        if (id != kAbsent) storage.fetch(id);
      }
      if (is_left_to_suppression(graph, storage, node) || is_left_to_lstm(graph, storage, node)) continue;
      LayerBuilder layer(graph, index, target, storage, program);
      lower_node(layer);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw error.within(describe_node(node.name, node.op.name()));
      lacks[{std::string(node.op.name()), error.what()}].push_back(node.name);
    }
  }
  if (!lacks.empty()) throw lacks_error(lacks);
  for (const ValueId id : graph.inputs) check_tensor(graph.type(id));
  storage.finish();
  return program;
}

LayerBuilder::LayerBuilder(const Graph& source, size_t index, const Target& chosen, Storage& storage, Program& program)
    : graph(source),
      node(source.nodes[index]),
      target(chosen),
      in(source, node.inputs),
      out(source.type(node.outputs[0])),
      index_(index),
      storage_(storage),
      program_(program),
      written_(node.outputs[0]),
      written_type_(out) {}

const Tensor* LayerBuilder::constant(size_t operand, std::string_view what) const {
  if (!in->known(operand)) throw unsupported("its {} must be constant", what);
  return graph.constant(node.input(operand));
}

std::string LayerBuilder::array(std::string_view role, Tensor elements) {
  return program_.add_array(role, std::move(elements));
}

Fields LayerBuilder::packed_table(const Tensor& table) {
  const PackedTable packed(table);
  Fields fields = Fields().set("runs", array("runs", packed.runs));
  return fields.set("bits", array("bits", packed.bits));
}

Input& LayerBuilder::read_bytes(size_t operand, Needs needs) {
  check_tensor(in->type(operand));
  const Place& from = place(node.inputs[operand]);
  Input input = {.buffer = from.buffer, .state_offset = from.state_offset, .reads = std::move(needs)};
  if (const Tensor* elements = graph.constant(node.inputs[operand])) {
    input.constant = array(text("operand{}", operand), *elements);
  }
  return layer_.inputs.emplace_back(std::move(input));
}

Input& LayerBuilder::read(size_t operand, int64_t rows, Needs needs) {
  Input& input = read_bytes(operand, nullptr);
  read_by_rows(input, in->type(operand), rows, std::move(needs));
  return input;
}

Input& LayerBuilder::read(const Place& from, const TensorType& type, int64_t rows, Needs needs) {
  check_tensor(type);
  Input& input = layer_.inputs.emplace_back(Input{from.buffer, from.state_offset});
  read_by_rows(input, type, rows, std::move(needs));
  return input;
}

Input& LayerBuilder::read_in_step(size_t operand, int64_t rows) {
  return read(operand, rows, [](int64_t row) { return Interval{row, row + 1}; });
}

void LayerBuilder::may_read_past_the_end(int64_t bytes) {
  program_.slack_bytes = std::max(program_.slack_bytes, round_up(bytes, kWordBytes));
}

bool LayerBuilder::wants_lean_form() {
  program_.has_lean_form = true;
  return target.is_lean;
}

void LayerBuilder::write_output(size_t output) {
  written_ = node.outputs[output];
  written_type_ = graph.type(written_);
}

void LayerBuilder::write_temporary(const TensorType& type) {
  written_ = kAbsent;
  written_type_ = type;
}

void LayerBuilder::accumulate(int64_t bytes) {
  layer_.is_cumulative = true;
  layer_.row_bytes = round_up(bytes, kWordBytes);
}

bool LayerBuilder::update_in_place(std::initializer_list<std::pair<size_t, size_t>> variables) {
  for (const auto& [operand, output] : variables) {
    if (!storage_.is_private_state(node.inputs[operand], node.outputs[output])) return false;
  }
  for (const auto& [operand, output] : variables) storage_.update_in_place(node.inputs[operand], node.outputs[output]);
  layer_.updates_inputs = true;
  return true;
}

Place LayerBuilder::call(std::string kernel, std::string parameters, const Fields& fields, int64_t rows,
                         int64_t scratch_bytes) {
  check_tensor(written_type_);
  layer_.name = node.name;
  layer_.op = node.op.name();
  layer_.kernel = std::move(kernel);
  layer_.parameters = std::move(parameters);
  layer_.fields = fields.code();
  layer_.rows = rows;
  if (!layer_.is_cumulative) layer_.row_bytes = static_cast<int64_t>(written_type_.byte_size()) / rows;
  layer_.scratch_bytes = round_up(scratch_bytes, kWordBytes);
  const Place result = storage_.append(std::exchange(layer_, {}), index_, written_);
  write_output(0);
  return result;
}

void LayerBuilder::unpack(size_t output, const Place& from, int64_t start) {
  const ValueId id = node.outputs[output];
  if (!storage_.is_read(id)) return;
  const auto bytes = static_cast<int64_t>(graph.type(id).byte_size());
  storage_.append(copying_layer(node.name, {.buffer = from.buffer}, start, bytes), index_, id);
}

Slide::Slide(const Window& window, const Shape& input, const Shape& kernel) : images(input[0]) {
  if (kernel.size() > 2) throw unsupported("the kernels slide over one or two axes, not {}", kernel.size());
  const WindowAxes axes = slide_all(window, input, kernel);
  down = axes[kMaxSpatialAxes - kernel.size()];
  if (kernel.size() == 2) across = axes.back();
  check();
}

void Slide::check() const {
  for (const WindowAxis& axis : {down, across}) {
    if (std::max({axis.span(), axis.stride, axis.dilation, std::abs(axis.pad_begin), axis.pad_end, taps()}) >
        kMaxReach) {
      throw over_limit("its window, stride or padding is past the limit of {} cells", kMaxReach);
    }
  }
}

Fields Slide::fields() const {
  const auto code = [](const WindowAxis& a) {
    return text("{{{}, {}, {}, {}, {}, {}}}", a.input, a.output, a.kernel, a.stride, a.dilation, a.pad_begin);
  };
  return Fields().set("down", code(down)).set("across", code(across));
}

Input& Slide::read(LayerBuilder& layer) const {
  if (layer.in->known(0)) throw unsupported("its first operand must be computed");
  return layer.read(0, images * down.input, [axis = down](int64_t row) {
    const int64_t y = row % axis.output;
    const int64_t top = row / axis.output * axis.input;
    const Interval inside = taps_within(axis, y, {0, axis.input});
    if (inside.size() <= 0) return Interval{};
    return Interval{top + axis.source(y, inside.begin), top + axis.source(y, inside.end - 1) + 1};
  });
}

}  // namespace halfpixel::micro
