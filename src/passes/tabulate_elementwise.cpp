#include <algorithm>
#include <optional>
#include <string>

#include "core/elements.hpp"
#include "core/text.hpp"
#include "graph/rewriter.hpp"
#include "ops/binary.hpp"
#include "ops/lookup.hpp"
#include "ops/quantize.hpp"
#include "ops/unary.hpp"
#include "passes/quantized.hpp"

namespace halfpixel {
namespace {

// A value as a function of each element of an 8-bit one.
struct Table {
  ValueId source = kAbsent;  // Absent if it depends on nothing, and then `results` has rank 0.
  Tensor results;
  std::vector<std::string> functions;  // The operators on the way, without the conversions.
  const Node* last_function = nullptr;
};

Tensor every_value(DType dtype) {
  Tensor values(dtype, {256});
  for (int64_t i = 0; i < 256; ++i) write_integer(values, i, bounds_of(dtype).low + i);
  return values;
}

bool is_identity(const Tensor& table, DType source) {
  if (table.dtype() != source) return false;
  return std::equal(table.data(), table.data() + table.byte_size(), every_value(source).data());
}

class Tabulator {
 public:
  explicit Tabulator(const Graph& graph) : graph_(graph), tables_(graph.values.size()) {}

  Graph run() && {
    Rewriter rewriter(graph_);
    for (const Node& node : graph_.nodes) {
      const ValueId y = node.outputs[0];
      const std::optional<Table>& table = tables_[y] = tabulate(node);
      if (!table || table->source == kAbsent || !node.op.is<Quantize>() || !is_byte(graph_.dtype(y))) {
        rewriter.copy(node);
      } else if (is_identity(table->results, graph_.dtype(table->source))) {
        rewriter.bind(y, rewriter[table->source]);
      } else {
        Builder& builder = rewriter.builder();
        builder.set_name((table->last_function != nullptr ? *table->last_function : node).name);
        const Lookup op{table->functions.empty() ? "Requantize" : join(table->functions, "+")};
        rewriter.bind(y, builder.add(op, {rewriter[table->source], builder.constant(table->results)}));
      }
    }
    return std::move(rewriter).finish();
  }

 private:
  // Integer arithmetic is left out, since it can fail on a value that never occurs.
  bool is_elementwise(const Node& node) const {
    if (node.op.is<Binary>()) return !is_integer(graph_.dtype(node.inputs[0]));
    return node.op.is<Unary, Select, Cast, Quantize, Dequantize>();
  }

  std::optional<Table> operand(const Node& node, size_t index) const {
    const ValueId id = node.inputs[index];
    if (const Tensor* constant = graph_.constant(id)) {
      return constant->size() == 1 ? std::optional(Table{kAbsent, constant->reshaped({}), {}}) : std::nullopt;
    }
    const bool is_source = !tables_[id] && index == 0 && node.op.is<Dequantize>() && is_byte(graph_.dtype(id));
    return is_source ? Table{id, every_value(graph_.dtype(id)), {}} : tables_[id];
  }

  // Evaluates the node on its operands' tables.
  std::optional<Table> tabulate(const Node& node) const {
    if (!is_elementwise(node)) return std::nullopt;
    const bool is_conversion = node.op.is<Quantize, Dequantize>();
    if (is_conversion && !per_tensor(graph_, node)) return std::nullopt;
    Table table;
    const auto mention = [&](std::string_view function) {
      if (std::ranges::find(table.functions, function) == table.functions.end()) table.functions.emplace_back(function);
    };
    Builder folder;
    ValueIds inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const std::optional<Table> given = operand(node, i);
      if (!given) return std::nullopt;
      inputs.push_back(folder.constant(given->results));
      if (given->source == kAbsent) continue;
      if (table.source != kAbsent && table.source != given->source) return std::nullopt;
      table.source = given->source;
      table.last_function = given->last_function;
      std::ranges::for_each(given->functions, mention);
    }
    // A constant of higher rank would add axes.
    if (table.source != kAbsent && graph_.shape(table.source).size() != graph_.shape(node.outputs[0]).size()) {
      return std::nullopt;
    }
    if (!is_conversion) {
      mention(node.op.name());
      table.last_function = &node;
    }
    table.results = folder.value(folder.add(node.op, std::move(inputs)));
    return table;
  }

  const Graph& graph_;
  std::vector<std::optional<Table>> tables_;
};

}  // namespace

Graph tabulate_elementwise(const Graph& graph) { return Tabulator(graph).run(); }

}  // namespace halfpixel
