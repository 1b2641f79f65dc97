#include "formats/tflite/rules.hpp"

#include <array>

#include "formats/tflite/import.hpp"

namespace halfpixel {
namespace tflite {
namespace {

using Table = std::span<const Rule> (*)();

constexpr Table kOrdinary[] = {control_rules,  index_rules, layer_rules, math_rules,  recurrent_rules,
                               sequence_rules, shape_rules, slice_rules, sound_rules, stablehlo_rules};
constexpr Table kQuantized[] = {quantized_rules, quantized_function_rules};
constexpr Table kEitherWay[] = {detection_rules, variable_rules};

using enum schema::Builtin;

// Their ordinary rules see to scales, or work on the raw integers.
constexpr schema::Builtin kTakeQuantized[] = {
    ARG_MAX,
    ARG_MIN,
    AVERAGE_POOL_2D,
    BATCH_MATMUL,
    BATCH_TO_SPACE_ND,
    BIDIRECTIONAL_SEQUENCE_LSTM,
    BIDIRECTIONAL_SEQUENCE_RNN,
    BITCAST,
    BITWISE_XOR,
    BROADCAST_TO,
    CAST,
    CONV_2D,
    DENSIFY,
    DEPTHWISE_CONV_2D,
    DEPTH_TO_SPACE,
    DEQUANTIZE,
    DILATE,
    DYNAMIC_UPDATE_SLICE,
    EXPAND_DIMS,
    FILL,
    FLOOR_DIV,
    FLOOR_MOD,
    FULLY_CONNECTED,
    GATHER,
    GATHER_ND,
    IF,
    LSTM,
    MATRIX_DIAG,
    MATRIX_SET_DIAG,
    MAXIMUM,
    MAX_POOL_2D,
    MINIMUM,
    MIRROR_PAD,
    ONE_HOT,
    PACK,
    PAD,
    PADV2,
    RANK,
    REDUCE_MAX,
    REDUCE_MIN,
    RESHAPE,
    RESIZE_BILINEAR,
    RESIZE_NEAREST_NEIGHBOR,
    REVERSE_SEQUENCE,
    REVERSE_V2,
    RIGHT_SHIFT,
    RNN,
    SCATTER_ND,
    SELECT,
    SELECT_V2,
    SHAPE,
    SLICE,
    SPACE_TO_BATCH_ND,
    SPACE_TO_DEPTH,
    SPARSE_TO_DENSE,
    SPLIT,
    SPLIT_V,
    SQUEEZE,
    STABLEHLO_CASE,
    STABLEHLO_COMPOSITE,
    STABLEHLO_GATHER,
    STABLEHLO_PAD,
    STABLEHLO_REDUCE_WINDOW,
    STABLEHLO_SCATTER,
    STRIDED_SLICE,
    SVDF,
    TILE,
    TOPK_V2,
    TRANSPOSE,
    TRANSPOSE_CONV,
    UNIDIRECTIONAL_SEQUENCE_LSTM,
    UNIDIRECTIONAL_SEQUENCE_RNN,
    UNIQUE,
    UNPACK,
    WHERE,
    WHILE,
};

const Rule* find_rule(const OperatorKind& kind, std::span<const Table> tables) {
  for (const Table table : tables) {
    for (const Rule& rule : table()) {
      if (rule.code == kind.code && (rule.custom_name.empty() || rule.custom_name == kind.name)) return &rule;
    }
  }
  return nullptr;
}

}  // namespace

bool takes_complex(schema::Builtin code) {
  using enum schema::Builtin;
  constexpr schema::Builtin kUnchanged[] = {COMPLEX_ABS, EXPAND_DIMS, IMAG, REAL, RESHAPE, SHAPE, SQUEEZE, TRANSPOSE};
  return std::ranges::count(kUnchanged, code) > 0 || std::ranges::count(complex_rules(), code, &Rule::code) > 0;
}

const Rule* choose_rule(const OperatorKind& kind, Numbers numbers) {
  const auto [is_quantized, has_complex] = numbers;
  if (const Rule* complex = has_complex ? find_rule(kind, std::array<Table, 1>{complex_rules}) : nullptr)
    return complex;
  const Rule* ordinary = find_rule(kind, kOrdinary);
  const Rule* quantized = find_rule(kind, kQuantized);
  if (quantized != nullptr && (is_quantized || ordinary == nullptr)) return quantized;
  if (ordinary == nullptr) return find_rule(kind, kEitherWay);
  if (is_quantized && std::ranges::count(kTakeQuantized, kind.code) == 0) throw unsupported("has no quantised form");
  return ordinary;
}

}  // namespace tflite

std::vector<std::string> tflite_operators() {
  using namespace tflite;
  std::vector<std::string> names;
  for (const auto tables : std::array<std::span<const Table>, 3>{kOrdinary, kQuantized, kEitherWay}) {
    for (const Table table : tables) {
      for (const Rule& rule : table())
        names.emplace_back(rule.custom_name.empty() ? EnumNameBuiltin(rule.code) : rule.custom_name);
    }
  }
  return names;
}

}  // namespace halfpixel
