#include "micro/storage.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "micro/c_text.hpp"
#include "micro/row_layout.hpp"
#include "ops/pad.hpp"
#include "ops/reshape.hpp"
#include "ops/slice.hpp"

namespace halfpixel::micro {
namespace {

// These keep every index of the kernels within 32 bits, and the planner quick.
constexpr int64_t kMaxRows = int64_t{1} << 20;
constexpr int64_t kMaxTensorBytes = int64_t{64} << 20;

int64_t bytes_of(const TensorType& type) { return static_cast<int64_t>(type.byte_size()); }

// Whether its result has the very bytes of its first operand.
bool changes_nothing(const Graph& graph, const Node& node) {
  const ValueId x = node.input(0);
  if (!node.op.is<Reshape, Slice, Pad>() || graph.constant(x) != nullptr) return false;
  if (node.op.is<Reshape>()) return true;
  if (graph.shape(x) != graph.shape(node.outputs[0])) return false;
  const GraphOperands in(graph, node.inputs);
  if (node.op.is<Slice>()) return Slice::read(in).offset == 0;  // A reversal starts elsewhere.
  const auto [begin, end] = Pad::amounts(in);
  return std::ranges::all_of(begin, [](int64_t amount) { return amount == 0; });
}

}  // namespace

void check_bytes(const TensorType& type) {
  if (type.byte_size() > kMaxTensorBytes) {
    throw over_limit("a tensor of {} {} is past the limit of {} MiB for a microcontroller", type.dtype, type.shape,
                     kMaxTensorBytes >> 20);
  }
}

void check_tensor(const TensorType& type) {
  if (c_type(type.dtype).empty()) throw unsupported("no kernel handles {}", type.dtype);
  if (type.byte_size() == 0) throw unsupported("no kernel handles the empty shape {}", type.shape);
  check_bytes(type);
}

Layer copying_layer(std::string name, Input source, int64_t start, int64_t bytes) {
  source.row_bytes = 0;
  source.reads = [=](int64_t /*row*/) { return Interval{start, start + bytes}; };
  return {.name = std::move(name),
          .op = "Copy",
          .kernel = "piece",
          .parameters = "HpPiece",
          .fields = Fields().set("start", start).code(),
          .inputs = {std::move(source)},
          .rows = 1,
          .row_bytes = bytes};
}

Storage::Storage(const Graph& graph, const Signature& signature, Program& program)
    : graph_(graph),
      program_(program),
      roots_(graph.values.size()),
      places_(graph.values.size()),
      readers_(graph.values.size()),
      last_read_(graph.values.size()),
      inputs_(signature.inputs) {
  std::iota(roots_.begin(), roots_.end(), 0);
  const auto note_reads = [&](const ValueIds& ids, size_t node) {
    for (const ValueId id : ids) {
      if (id == kAbsent) continue;
      ++readers_[roots_[id]];
      last_read_[roots_[id]] = node;
    }
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (changes_nothing(graph, node)) {
      roots_[node.outputs[0]] = roots_[node.inputs[0]];
    } else {
      note_reads(node.inputs, i);
    }
  }
  note_reads(graph.outputs, graph.nodes.size());

  if (signature.by_rows) program.input_rows.resize(inputs_);
  for (size_t i = 0; i < inputs_ && !signature.by_rows; ++i) {
    const ValueId id = graph.inputs[i];
    program.inputs.push_back(places_[id].buffer = add_buffer(bytes_of(graph.type(id))));
  }
  const size_t outputs = graph.outputs.size() - signature.state.size();
  for (size_t i = 0; i < signature.state.size(); ++i) {
    const ValueId before = graph.inputs[inputs_ + i];
    places_[before].state_offset = program.state_bytes;
    updates_.push_back({before, roots_[graph.outputs[outputs + i]], program.state_bytes});
    program.state.push_back({program.state_bytes, {text("first_state{}", i), signature.state[i]}});
    program.state_bytes += round_up(bytes_of(graph.type(before)), kWordBytes);
  }
}

BufferId Storage::add_buffer(int64_t bytes) {
  program_.buffer_bytes.push_back(round_up(bytes, kWordBytes));
  return static_cast<BufferId>(program_.buffer_bytes.size() - 1);
}

int64_t Storage::written_row_bytes(ValueId id) const {
  const auto writer = std::ranges::find(program_.layers, place(id).buffer, &Layer::output);
  return writer == program_.layers.end() || writer->is_cumulative ? 0 : writer->row_bytes;
}

void Storage::fetch(ValueId id) {
  if (program_.input_rows.empty() || place(id).buffer != kNoBuffer) return;
  const auto index = static_cast<size_t>(std::ranges::find(graph_.inputs, roots_[id]) - graph_.inputs.begin());
  if (index >= inputs_) return;
  check_tensor(graph_.type(id));
  const int64_t rows = program_.input_rows[index] = RowLayout(graph_.shape(id)).rows;
  Layer layer = {.name = text("input {}", index),
                 .op = "Input",
                 .rows = rows,
                 .row_bytes = bytes_of(graph_.type(id)) / rows,
                 .fed_input = index};
  places_[roots_[id]] = push(std::move(layer), std::nullopt);
}

Place Storage::push(Layer layer, std::optional<int64_t> state_offset) {
  if (layer.rows > kMaxRows) throw over_limit("it has {} rows, and the limit is {}", layer.rows, kMaxRows);
  layer.state_offset = state_offset;
  layer.output = add_buffer(state_offset ? 0 : layer.output_bytes());
  const Place result = {state_offset ? kNoBuffer : layer.output, state_offset};
  program_.layers.push_back(std::move(layer));
  return result;
}

// Of a node's layers, none after the one that makes a next value reads the old one.
bool Storage::may_replace(const Update& update, const Layer& layer, size_t node) const {
  const auto is_in_the_way = [&](const Input& input) {
    return input.state_offset == update.offset && !input.may_be_overwritten;
  };
  return !layer.is_cumulative && last_read_[update.before] <= node && std::ranges::none_of(layer.inputs, is_in_the_way);
}

Place Storage::append(Layer layer, size_t node, ValueId id) {
  if (id == kAbsent) return push(std::move(layer), std::nullopt);
  const auto update = std::ranges::find(updates_, id, &Update::after);
  const bool replaces = update != updates_.end() && may_replace(*update, layer, node);
  return places_[id] = push(std::move(layer), replaces ? std::optional(update->offset) : std::nullopt);
}

bool Storage::is_private_state(ValueId before, ValueId after) const {
  const auto update = std::ranges::find(updates_, after, &Update::after);
  return update != updates_.end() && update->before == roots_[before] && has_one_reader(before) &&
         has_one_reader(after);
}

Place Storage::copy(ValueId id, const Place& from, std::optional<int64_t> state_offset) {
  check_tensor(graph_.type(id));
  Input source = {.buffer = from.buffer, .state_offset = from.state_offset};
  if (const Tensor* elements = graph_.constant(id); elements != nullptr && from.buffer == kNoBuffer) {
    source.constant = program_.add_array("value", *elements);
  }
  return push(copying_layer(state_offset ? "state" : "output", source, 0, bytes_of(graph_.type(id))), state_offset);
}

void Storage::finish() {
  for (const ValueId id : graph_.outputs) fetch(id);
  // Outputs are found in buffers. An old state that becomes another variable moves to one too, lest it be overwritten.
  const auto move_to_buffer = [&](ValueId id) {
    if (place(id).buffer == kNoBuffer) places_[roots_[id]] = copy(id, place(id), std::nullopt);
  };
  std::erase_if(updates_, [&](const Update& update) { return place(update.after).state_offset == update.offset; });
  for (size_t i = 0; i < graph_.outputs.size() - program_.state.size(); ++i) {
    move_to_buffer(graph_.outputs[i]);
    program_.outputs.push_back(place(graph_.outputs[i]).buffer);
  }
  for (const Update& update : updates_) {
    if (std::ranges::find(updates_, update.after, &Update::before) != updates_.end()) move_to_buffer(update.after);
  }
  for (const Update& update : updates_) copy(update.after, place(update.after), update.offset);
}

}  // namespace halfpixel::micro
