// Paddle 3's JSON programs. Values are numbered, operands are positional, and a list of tensors is one value.
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "formats/paddle/program.hpp"
#include "formats/paddle/rules.hpp"

namespace halfpixel::paddle {
namespace {

using Json = nlohmann::json;
using Names = std::vector<std::string>;

constexpr int64_t kNewestVersion = 4;

Error damaged(std::string_view cause) {
  return invalid("is truncated or damaged: {}", cause).remedy("download or export the model again");
}

const std::string& kind_of(const Json& item) { return item.at("#").get_ref<const std::string&>(); }
const Json::array_t& items(const Json& list) { return list.get_ref<const Json::array_t&>(); }

// Json's own conversion would take a float too, even one past the range.
int64_t integer(const Json& number) {
  if (!number.is_number_integer()) throw damaged("an index or a size is not a whole number");
  return number.get<int64_t>();
}

int64_t id_of(const Json& value) { return integer(value.at("%")); }

std::optional<TensorType> read_type(const Json& type) {
  static constexpr Choice<DType> kElements[] = {
      {"0.t_f32", DType::kFloat32},   {"0.t_f16", DType::kFloat16}, {"0.t_f64", DType::kFloat64},
      {"0.t_i8", DType::kInt8},       {"0.t_ui8", DType::kUint8},   {"0.t_i16", DType::kInt16},
      {"0.t_i32", DType::kInt32},     {"0.t_i64", DType::kInt64},   {"0.t_bool", DType::kBool},
      {"0.t_bf16", DType::kBfloat16},
  };
  if (kind_of(type) != "0.t_dtensor") return std::nullopt;
  const Json& parts = type.at("D");
  const auto* element = std::ranges::find(kElements, kind_of(parts.at(0)), &Choice<DType>::spelling);
  if (element == std::end(kElements)) return std::nullopt;
  std::vector<int64_t> dims;
  for (const Json& dim : items(parts.at(1))) dims.push_back(integer(dim));
  return declared_type(element->value, dims);
}

// A number as JSON has it, or an attribute that wraps one. Null if it is anything else.
Json number_in(const Json& item) {
  if (item.is_object() && item.contains("VD")) {
    const Json& word = item["VD"];
    return word == "INF" ? HUGE_VAL : word == "-INF" ? -HUGE_VAL : std::nan("");
  }
  const Json* value = item.is_object() && item.contains("D") ? &item["D"] : &item;
  if (item.is_object() && kind_of(item) == "1.a_scalar") value = &value->at(1);  // After its type's name.
  if (value->is_boolean()) return static_cast<int>(value->get<bool>());
  return value->is_number() ? *value : Json();
}

Attribute read_attribute(const Json& attribute) {
  if (attribute.contains("D") && attribute["D"].is_string()) return attribute["D"].get<std::string>();
  std::vector<Json> numbers;
  if (kind_of(attribute) == "0.a_array" || kind_of(attribute) == "1.a_intarray") {
    for (const Json& item : items(attribute.at("D"))) numbers.push_back(number_in(item));
  } else {
    numbers.push_back(number_in(attribute));
  }
  if (!std::ranges::all_of(numbers, &Json::is_number)) return {};
  if (std::ranges::all_of(numbers, &Json::is_number_integer)) {
    return std::vector<int64_t>(numbers.begin(), numbers.end());
  }
  return std::vector<double>(numbers.begin(), numbers.end());
}

// The attribute of this name in a list of them, or null.
const Json* find_attribute(const Json& op, const char* list, std::string_view name) {
  if (!op.contains(list)) return nullptr;
  for (const Json& attribute : items(op[list])) {
    if (attribute.at("N").get_ref<const std::string&>() == name) return &attribute.at("AT");
  }
  return nullptr;
}

const Json& attribute_value(const Json& op, std::string_view name) {
  const Json* attribute = find_attribute(op, "A", name);
  if (attribute == nullptr) throw damaged(text("an operator {} has no {}", quote(kind_of(op)), name));
  return attribute->at("D");
}

class PirReader {
 public:
  explicit PirReader(size_t file_size) : budget_(file_size) {}

  Program read(const Json& block) && {
    for (const Json& op : items(block.at("ops"))) read_op(op);
    return std::move(program_);
  }

 private:
  // Value 0 is an absent operand.
  Names operand(const Json& value) {
    const int64_t id = id_of(value);
    if (id == 0) return {};
    const auto found = values_.find(id);
    if (found == values_.end()) throw damaged(text("value {} is read before it is written", id));
    for (const std::string& name : found->second) budget_.spend(name.size());
    return found->second;
  }

  Names& bind(const Json& value) { return values_[id_of(value)] = {}; }

  void declare(const std::string& name, const Json& type) {
    if (const std::optional<TensorType> declared = read_type(type)) program_.declared[name] = *declared;
  }

  Names result(const Json& value) {
    const Json& type = value.at("TT");
    const int64_t id = id_of(value);
    if (id == 0) return {};
    Names& names = bind(value);
    if (kind_of(type) != "0.t_vec") {
      declare(names.emplace_back(text("%{}", id)), type);
      return names;
    }
    for (const Json& element : items(type.at("D")))
      declare(names.emplace_back(text("%{}.{}", id, names.size())), element);
    return names;
  }

  void add_parameter(const std::string& name, const Json& value) {
    bind(value) = {name};
    declare(name, value.at("TT"));
    program_.parameters[name];
  }

  void read_data(const Json& op) {
    const auto name = attribute_value(op, "name").get<std::string>();
    const Json& value = op.at("O").at(0);
    const Json* persistable = find_attribute(op, "OA", "persistable");
    if (persistable != nullptr && number_in(persistable->at("D").at(0)) == 1) return add_parameter(name, value);
    bind(value) = {name};
    declare(name, value.at("TT"));
    Operation& feed = program_.operations.emplace_back();
    feed.type = "feed";
    feed.outputs["Out"] = {name};
    feed.attributes["col"] = std::vector{inputs_++};
  }

  void take_from_list(const Names& list, uint64_t index, const Json& value) {
    if (index >= list.size()) throw damaged(text("a list of {} values has no item {}", list.size(), index));
    bind(value) = {list[index]};
  }

  void read_op(const Json& op) {
    const std::string& kind = kind_of(op);
    if (kind == "p") {
      // One that is not persistable, such as a dropout's state, is in no file.
      if (op.contains("OA") && op["OA"].at(0) == 0) {
        bind(op.at("O"));
      } else {
        add_parameter(op.at("A").at(3).get<std::string>(), op.at("O"));
      }
    } else if (kind == "1.data" || kind == "1.feed") {
      read_data(op);
    } else if (kind == "0.combine") {
      Names list;
      for (const Json& value : items(op.at("I"))) std::ranges::move(operand(value), std::back_inserter(list));
      bind(op.at("O").at(0)) = std::move(list);
    } else if (kind == "0.split") {
      const Names list = operand(op.at("I").at(0));
      for (size_t i = 0; i < op.at("O").size(); ++i) take_from_list(list, i, op["O"].at(i));
    } else if (kind == "0.slice") {
      take_from_list(operand(op.at("I").at(0)), integer(attribute_value(op, "index")), op.at("O").at(0));
    } else {
      read_operation(op);
    }
  }

  void read_operation(const Json& op) {
    Operation& operation = program_.operations.emplace_back();
    std::string_view type = kind_of(op);
    if (type.starts_with("1.")) type.remove_prefix(2);
    operation.type = type;
    if (type.ends_with('_')) type.remove_suffix(1);  // The in-place form.
    const Rule* rule = operation.rule = find_pir_rule(type);
    const auto slot = [](const std::vector<std::string_view>& slots, size_t i) {
      return i < slots.size() ? std::string(slots[i]) : text("number {:02}", i);
    };
    const auto operands = words(rule != nullptr ? rule->operands : type == "fetch" ? "X" : "");
    const auto results = words(rule != nullptr ? rule->results : "");
    for (size_t i = 0; i < op.at("I").size(); ++i) operation.inputs[slot(operands, i)] = operand(op["I"].at(i));
    for (size_t i = 0; i < op.at("O").size(); ++i) operation.outputs[slot(results, i)] = result(op["O"].at(i));
    if (!op["O"].empty()) operation.name = text("{}_{}", type, id_of(op["O"].at(0)));
    for (const Json& attribute : items(op.at("A"))) {
      const auto& name = attribute.at("N").get_ref<const std::string&>();
      operation.attributes[rule != nullptr ? rule->renamed(name) : name] = read_attribute(attribute.at("AT"));
    }
  }

  CopyBudget budget_;
  Program program_{Container::kPir};
  std::map<int64_t, Names> values_;
  int64_t inputs_ = 0;
};

// Parsing takes far longer than this, and up to 80 bytes of memory for each of the file's.
void check_extent(std::string_view content) {
  constexpr int64_t kMaxDepth = 1024;
  int64_t depth = 0;
  size_t operations = 0;  // Each has one key "I", for its operands.
  for (size_t at = 0; at < content.size(); ++at) {
    const char c = content[at];
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > kMaxDepth) throw damaged(text("its brackets lie more than {} deep", kMaxDepth));
    if (c != '"') continue;
    const size_t start = ++at;
    while (at < content.size() && content[at] != '"') at += content[at] == '\\' ? 2 : 1;
    if (at == start + 1 && content[start] == 'I') ++operations;
  }
  check_node_count(operations);
}

}  // namespace

bool looks_like_pir(std::string_view content) {
  const size_t start = content.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string_view::npos && content[start] == '{' &&
         content.find("\"base_code\"") != std::string_view::npos;
}

Program read_pir(std::string_view content) {
  check_extent(content);
  const Json root = Json::parse(content, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded()) throw damaged("the Paddle program is not valid JSON");
  try {
    if (root.at("base_code").at("magic") != "pir") throw damaged("its magic word is not \"pir\"");
    if (const int64_t version = integer(root["base_code"].at("version")); version < 0 || version > kNewestVersion) {
      throw unsupported("is a PIR program of version {}, and versions up to {} are known", version, kNewestVersion)
          .remedy("export the model with Paddle 3.3 or earlier");
    }
    return PirReader(content.size()).read(root.at("program").at("regions").at(0).at("blocks").at(0));
  } catch (const Json::exception& failure) {
    const std::string_view cause = failure.what();
    throw damaged(text("the JSON is not laid out as a Paddle program ({})", cause.substr(cause.find("] ") + 2)));
  }
}

}  // namespace halfpixel::paddle
