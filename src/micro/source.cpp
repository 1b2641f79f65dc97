#include "micro/source.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "micro/c_text.hpp"
#include "micro/kernel_text.hpp"

namespace halfpixel::micro {
namespace {

std::string tensor_code(const PlacedSegment& placed, BufferId buffer, int64_t row_bytes) {
  const auto ring = placed.segment.rings.find(buffer);
  if (ring == placed.segment.rings.end()) return text("{{0, {}, {}, 0}}", placed.offsets.at(buffer), row_bytes);
  return text("{{0, {}, {}, {}}}", placed.workspace + ring->second.offset, row_bytes, ring->second.rows);
}

std::string state_code(int64_t offset, int64_t row_bytes) { return text("{{0, {}, {}, 0}}", offset, row_bytes); }

std::string input_code(const PlacedSegment& placed, const Input& input) {
  if (input.state_offset) return state_code(*input.state_offset, input.row_bytes);
  if (input.buffer == kNoBuffer) return text("{{{}, 0, {}, 0}}", input.constant, input.row_bytes);
  return tensor_code(placed, input.buffer, input.row_bytes);
}

std::string define_layer(const Layer& layer, int64_t index, const PlacedSegment& placed) {
  std::vector<std::string> tensors = {layer.state_offset ? state_code(*layer.state_offset, layer.row_bytes)
                                                         : tensor_code(placed, layer.output, layer.row_bytes)};
  for (const Input& input : layer.inputs) tensors.push_back(input_code(placed, input));
  if (layer.scratch_bytes > 0) tensors.push_back(text("{{0, {}, {}, 0}}", placed.workspace, layer.scratch_bytes));
  std::string code = text("\n/* {} {} */\n", c_comment(layer.op), c_comment(layer.name));
  if (!layer.fed_input)
    code += wrap_lines(text("static const struct {} layer{} = {};", layer.parameters, index, layer.fields));
  return code + wrap_lines(text("static const struct HpTensor layer{}_tensors[] = {{{}}};", index, join(tensors)));
}

std::string define_turns(const Segment& segment) {
  std::vector<std::string> turns;
  for (const Turn& turn : segment.turns)
    turns.push_back(text("{{{},{}}}", turn.layer - segment.layers.begin, turn.row));
  return "\n" + wrap_lines(text("static const struct HpTurn turns{}[] = {{{}}};", segment.layers.begin, join(turns)));
}

std::string run_segment(const Program& program, const PlacedSegment& placed) {
  const auto call = [&](int64_t i) {
    if (const std::optional<size_t> input = program.layers[i].fed_input) {
      return text("read_row(context, {}, row, hp_output(layer{}_tensors, arena, row));", *input, i);
    }
    return text("hp_{0}(&layer{1}, layer{1}_tensors, arena, row);", program.layers[i].kernel, i);
  };
  const auto [begin, end] = placed.segment.layers;
  std::string code;
  for (const Move& move : placed.moves)
    code += text("  hp_slide(arena, {}, {}, {});\n", move.to, move.from, move.bytes);
  if (end - begin == 1) {
    return code + text("  for (int32_t row = 0; row < {}; ++row) {}\n", program.layers[begin].rows, call(begin));
  }
  code += text("  for (int32_t turn = 0; turn < {}; ++turn) {{\n", placed.segment.turns.size());
  code += text("    const int32_t row = turns{0}[turn].row;\n    switch (turns{0}[turn].layer) {{\n", begin);
  for (int64_t i = begin; i < end; ++i) code += text("      case {}: {} break;\n", i - begin, call(i));
  return code + "      default: break;\n    }\n  }\n";
}

// A variable that starts as one byte throughout needs no array.
bool is_uniform(const Variable& variable) {
  const std::span bytes(variable.first.elements.data(), variable.first.elements.byte_size());
  return std::ranges::adjacent_find(bytes, std::not_equal_to()) == bytes.end();
}

std::string define_reset(const std::string& name, const Program& program) {
  if (program.state.empty()) return "";
  std::string code = text("\nvoid {}_reset(void* memory) {{\n  uint8_t* const arena = (uint8_t*)memory;\n", name);
  for (const Variable& variable : program.state) {
    const auto& [array, elements] = variable.first;
    if (is_uniform(variable)) {
      const auto byte = static_cast<int>(*elements.data());
      code += text("  hp_fill(arena + {}, {}, {});\n", variable.offset, elements.byte_size(), byte);
    } else {
      code += text("  hp_copy(arena + {}, (const uint8_t*){}, {});\n", variable.offset, array, elements.byte_size());
    }
  }
  return code + "}\n";
}

std::vector<Array> all_arrays(const Program& program) {
  std::vector<Array> arrays = program.arrays;
  for (const Variable& variable : program.state) {
    if (!is_uniform(variable)) arrays.push_back(variable.first);
  }
  return arrays;
}

}  // namespace

std::string Source::banner() const {
  return text("/* {} for {}. Written by `halfpixel export`; do not edit. */\n", c_comment(file_name), target.name);
}

std::string Source::run_parameters(std::string_view arena) const {
  if (program.input_rows.empty()) return text("void* {}", arena);
  return text("void* {}, {}_row_reader* read_row, void* context", arena, name);
}

std::string Source::code() const {
  std::string definitions;
  std::string calls = plan.segments.empty() ? "  (void)arena;\n" : "";
  if (!program.input_rows.empty() && std::ranges::max(program.input_rows) == 0)
    calls += "  (void)read_row, (void)context;\n";
  for (const PlacedSegment& placed : plan.segments) {
    const Interval layers = placed.segment.layers;
    for (int64_t i = layers.begin; i < layers.end; ++i) definitions += define_layer(program.layers[i], i, placed);
    if (layers.size() > 1) definitions += define_turns(placed.segment);
    calls += run_segment(program, placed);
  }
  return banner() + text(R"(#include "{0}.h"

#include "{0}_kernels.inc"
#include "{0}_weights.inc"
{1}{3}
void {0}_run({4}) {{
  uint8_t* const arena = (uint8_t*)memory;
{2}}}
)",
                         name, definitions, calls, define_reset(name, program), run_parameters("memory"));
}

std::string Source::kernels() const {
  std::vector<std::string> names = {"rows"};
  for (const Layer& layer : program.layers) {
    if (!layer.fed_input) names.push_back(layer.kernel);
  }
  if (std::ranges::any_of(plan.segments, [](const PlacedSegment& placed) { return !placed.moves.empty(); })) {
    names.emplace_back("slide");
  }
  const std::string sizes = text("enum {{ kHpStep = {}, kHpPixels = {}, kHpPanel = {}, kHpLanes = {} }};\n",
                                 target.step, target.pixels, target.panel, target.lanes);
  const std::string choices = text("enum {{ kHpPairsChannels = {}, kHpHasSigmoidTable = {} }};\n",
                                   target.pairs_channels ? 1 : 0, target.computes_sigmoids ? 0 : 1);
  return banner() + sizes + choices + kernel_text(names, target.suffix);
}

std::string Source::weights() const {
  std::string code = banner();
  for (const Array& array : all_arrays(program)) code += c_definition(array);
  return code;
}

std::string Source::cmake() const {
  return text(R"(# Written by `halfpixel export`; do not edit. In a project that has the language C:
#   include(path/to/{0}.cmake)
#   target_link_libraries(firmware PRIVATE halfpixel::{0})
add_library(halfpixel_model_{0} STATIC "${{CMAKE_CURRENT_LIST_DIR}}/{0}.c")
add_library(halfpixel::{0} ALIAS halfpixel_model_{0})
target_include_directories(halfpixel_model_{0} PUBLIC "${{CMAKE_CURRENT_LIST_DIR}}")
target_compile_features(halfpixel_model_{0} PUBLIC c_std_99)
)",
              name);
}

int64_t Source::weight_bytes() const {
  int64_t bytes = 0;
  for (const Array& array : all_arrays(program))
    bytes += round_up(static_cast<int64_t>(array.elements.byte_size()), kWordBytes);
  return bytes;
}

}  // namespace halfpixel::micro
