#include "halfpixel/firmware.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "halfpixel/seal.hpp"
#include "micro/fitting.hpp"
#include "micro/source.hpp"
#include "passes/language.hpp"
#include "passes/passes.hpp"
#include "platform/paths.hpp"
#include "runtime/input_checks.hpp"
#include "runtime/parts.hpp"

namespace halfpixel {
namespace {

const micro::Target& find_target(const std::string& name) {
  const auto* found = std::ranges::find(micro::kTargets, name, &micro::Target::name);
  if (found == std::end(micro::kTargets)) {
    throw invalid("no target is named {}; they are {}", quote(name), join(firmware_targets()));
  }
  return *found;
}

void check_name(const std::string& name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  constexpr size_t kLongest = 64;
  if (name.empty() || name.size() > kLongest || kLetters.find(name[0]) == std::string_view::npos ||
      name.find_first_not_of(std::string(kLetters) + "0123456789_") != std::string::npos) {
    throw invalid("the name {} will not do in C", quote(name))
        .remedy(text("use up to {} ASCII letters, digits and underscores, beginning with a letter", kLongest));
  }
  for (const std::string_view header : {"arm_acle", "arm_mve", "float", "math", "stdint"}) {
    if (name == header) throw invalid("{}.h would hide the compiler's own", name).remedy("choose another name");
  }
}

std::vector<Shape> fix_shapes(std::vector<ValueInfo>& inputs) {
  if (inputs.empty()) throw unsupported("it has no inputs").remedy("run it once on the desktop, and store the result");
  std::vector<Shape> shapes;
  for (ValueInfo& input : inputs) {
    Shape shape = input.shape;
    if (shape.size() > 1 && shape[0] == kUnknown) shape[0] = 1;
    if (!shape.is_static()) {
      throw unsupported("input {} has the dynamic shape {}, and firmware needs a fixed one", quote(input.name),
                        input.shape)
          .remedy("give it with --shape");
    }
    shapes.push_back(input.shape = shape);
    input.dim_names.assign(shape.size(), "");
  }
  return shapes;
}

// The first node to read a value that a shape depends on.
const Node* first_dynamic_node(const LoadedModel& model) {
  for (const Stage& stage : model.stages) {
    for (const Node& node : stage.graph.nodes) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const auto input = std::ranges::find(stage.graph.inputs, node.inputs[i]);
        if (input != stage.graph.inputs.end() && stage.decides_shapes[input - stage.graph.inputs.begin()]) return &node;
      }
    }
  }
  return nullptr;
}

Graph static_graph(const LoadedModel& model, const std::vector<Shape>& shapes) {
  for (const Stage& stage : model.stages) {
    if (const Node* node = stage.control_flow()) {
      throw unsupported("firmware has no control flow")
          .remedy("export the model from its framework with the loop unrolled, or the branch chosen")
          .within(describe_node(node->name, node->op.name()));
    }
  }
  std::optional<Graph> graph;
  try {
    if (model.stages.size() == 1) graph = model.specialize_first_stage(shapes);
  } catch (const Error& error) {
    throw blame_input_shapes(model, shapes, error);
  }
  if (graph) return simplify(spell_language_operators(std::move(*graph)));
  const Error error = unsupported("a dynamic shape depends on the data, and firmware needs fixed ones")
                          .remedy("export the model from its framework without this part");
  const Node* node = first_dynamic_node(model);
  throw node != nullptr ? error.within(describe_node(node->name, node->op.name())) : error;
}

// With the state after the inputs. A file may store a variable under another shape than its layer gives it.
Graph streaming_graph(const LoadedModel& model, std::vector<Shape> shapes) {
  for (const StateVariable& variable : model.state) shapes.push_back(variable.initial.shape());
  for (bool is_first = true;; is_first = false) {
    Graph graph = static_graph(model, shapes);
    bool is_settled = true;
    for (size_t i = 0; i < model.state.size(); ++i) {
      Shape& before = shapes[model.inputs.size() + i];
      const Shape& after = graph.shape(graph.outputs[model.outputs.size() + i]);
      if (before == after) continue;
      if (!is_first || before.element_count() != after.element_count()) {
        throw unsupported("a run takes the variable {} from {} to {}, and firmware needs a fixed size",
                          quote(model.state[i].name), before, after)
            .remedy("keep the file's batch, or export the model from its framework with a state of one size");
      }
      before = after;
      is_settled = false;
    }
    if (is_settled) return graph;
  }
}

// The seal is a last line of comment.
SourceFile sealed(std::string name, std::string content) {
  const bool is_cmake = name.ends_with(".cmake");
  const std::string_view closing = is_cmake ? "\n" : " */\n";
  content += is_cmake ? "# " : "/* ";
  append_seal(content, closing.size());
  content += closing;
  return {std::move(name), std::move(content)};
}

}  // namespace

std::vector<std::string> firmware_targets() {
  std::vector<std::string> names;
  for (const micro::Target& target : micro::kTargets) names.emplace_back(target.name);
  return names;
}

namespace {

FirmwareSource write_firmware(const LoadedModel& model, const std::filesystem::path& path, const micro::Target& target,
                              const FirmwareOptions& options) {
  micro::Source source = {
      options.name, platform::to_text(path.filename()), target, model.inputs, model.outputs, {}, {}};
  try {
    apply_shapes(options.shapes, model.resizable_inputs, source.inputs);
    const Graph graph = streaming_graph(model, fix_shapes(source.inputs));
    for (size_t i = 0; i < source.outputs.size(); ++i) {
      source.outputs[i].shape = graph.shape(graph.outputs[i]);
      source.outputs[i].dim_names.assign(source.outputs[i].shape.size(), "");
    }
    micro::Signature signature = {model.inputs.size(), {}, options.input_by_rows};
    for (const StateVariable& variable : model.state) signature.state.push_back(variable.initial);
    micro::Fitted fitted = micro::fit(graph, signature, target, options.ram);
    source.program = std::move(fitted.program);
    source.plan = std::move(fitted.plan);
  } catch (const Error& error) {
    throw error.within(platform::to_text(path));
  }
  return {{sealed(options.name + ".h", source.header()), sealed(options.name + ".c", source.code()),
           sealed(options.name + "_kernels.inc", source.kernels()),
           sealed(options.name + "_weights.inc", source.weights()), sealed(options.name + ".cmake", source.cmake())},
          source.inputs,
          source.outputs,
          static_cast<size_t>(source.plan.arena_bytes),
          static_cast<size_t>(source.plan.least_arena_bytes),
          static_cast<size_t>(source.weight_bytes()),
          static_cast<size_t>(source.program.state_bytes)};
}

}  // namespace

FirmwareSource export_firmware(const std::filesystem::path& path, const FirmwareOptions& options) {
  if constexpr (!is_built("export")) throw tool_left_out("export");
  check_name(options.name);
  const micro::Target& target = find_target(options.target);
  return with_right_ranks(open_model_file(path, options.load), options.shapes, [&](OpenedFile file) {
    return write_firmware(LoadedModel(platform::to_text(path), std::move(file)), path, target, options);
  });
}

}  // namespace halfpixel
