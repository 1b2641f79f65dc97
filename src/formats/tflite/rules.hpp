// How each of TFLite's operators becomes Halfpixel's. Callers may resize any input, so a rule never relies on a
// dimension of a value that is not constant: it computes with ShapeOf, which folds once the shapes are final.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "formats/tflite/node_reader.hpp"

namespace halfpixel::tflite {

// The value of each of an operator's outputs.
using Results = ValueIds;

struct Arity {
  size_t required;
  size_t optional = 0;
};
// Any number of inputs, all of them given.
inline constexpr Arity kOneOrMore = {1, SIZE_MAX};

struct Rule {
  schema::Builtin code;
  Arity inputs;
  Results (*read)(const NodeReader& node);
  std::string_view custom_name = {};
};

// What an operator's inputs and outputs hold.
struct Numbers {
  bool is_quantized;
  bool has_complex;
};
// Null if Halfpixel lacks the operator altogether.
const Rule* choose_rule(const OperatorKind& kind, Numbers numbers);
// A complex64 is held as the uint64 of its bits, which few operators know.
bool takes_complex(schema::Builtin code);

std::span<const Rule> control_rules();
std::span<const Rule> detection_rules();
std::span<const Rule> index_rules();
std::span<const Rule> layer_rules();
std::span<const Rule> math_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> sequence_rules();
std::span<const Rule> shape_rules();
std::span<const Rule> slice_rules();
std::span<const Rule> sound_rules();
std::span<const Rule> stablehlo_rules();
std::span<const Rule> variable_rules();

// Those that differ for an operator with a complex input or output.
std::span<const Rule> complex_rules();

// These come first for an operator with a quantised input or output.
std::span<const Rule> quantized_rules();
std::span<const Rule> quantized_function_rules();
Results quantized_divide(const NodeReader& node);
// An input as float32, if it is quantised or float16.
ValueId dequantized(const NodeReader& node, size_t i);

}  // namespace halfpixel::tflite
