#include "formats/tflite/rules.hpp"

#include <array>

#include "formats/tflite/import.hpp"

namespace halfpixel {
namespace tflite {
namespace {

using Table = std::span<const Rule> (*)();

constexpr Table kOrdinary[] = {control_rules,   index_rules,    layer_rules, math_rules,
                               recurrent_rules, sequence_rules, shape_rules, slice_rules};
constexpr Table kQuantized[] = {quantized_rules, quantized_function_rules};
constexpr Table kEitherWay[] = {detection_rules, variable_rules};

const Rule* find_rule(const OperatorKind& kind, std::span<const Table> tables) {
  for (const Table table : tables) {
    for (const Rule& rule : table()) {
      if (rule.code == kind.code && (rule.custom_name.empty() || rule.custom_name == kind.name)) return &rule;
    }
  }
  return nullptr;
}

}  // namespace

const Rule* choose_rule(const OperatorKind& kind, bool is_quantized) {
  const Rule* ordinary = find_rule(kind, kOrdinary);
  const Rule* quantized = find_rule(kind, kQuantized);
  if (quantized != nullptr && (is_quantized || ordinary == nullptr)) return quantized;
  if (ordinary == nullptr) return find_rule(kind, kEitherWay);
  if (is_quantized && !ordinary_rule_takes_quantized(kind.code)) throw unsupported("has no quantised form");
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
