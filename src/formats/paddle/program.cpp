#include "formats/paddle/program.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace halfpixel::paddle {
namespace {

struct NumberedType {
  int64_t number;
  DType dtype;
};

constexpr NumberedType kTypes[] = {
    {0, DType::kBool},    {1, DType::kInt16},   {2, DType::kInt32},  {3, DType::kInt64}, {4, DType::kFloat16},
    {5, DType::kFloat32}, {6, DType::kFloat64}, {20, DType::kUint8}, {21, DType::kInt8}, {22, DType::kBfloat16},
};

}  // namespace

std::optional<DType> dtype_numbered(int64_t number) {
  const auto* found = std::ranges::find(kTypes, number, &NumberedType::number);
  return found == std::end(kTypes) ? std::nullopt : std::optional(found->dtype);
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, [](const NumberedType& type) { return to_string(type.dtype); });
  return found == std::end(kTypes) ? std::nullopt : std::optional(found->dtype);
}

std::optional<TensorType> declared_type(std::optional<DType> dtype, const std::vector<int64_t>& dims) {
  if (!dtype) return std::nullopt;
  TensorType type{*dtype, {}};
  for (const int64_t dim : dims) type.shape.push_back(std::max(dim, kUnknown));
  return type;
}

TensorType stored_type(const std::optional<TensorType>& type) {
  if (!type) throw unsupported("its type is not supported").remedy("export the model in float32");
  if (!type->shape.is_static()) throw invalid("shape {} has a negative dimension", type->shape);
  check_limits(type->shape);
  return *type;
}

void CopyBudget::spend(size_t bytes) {
  if (bytes > left_) {
    throw over_limit("its operators repeat lists that come to 16 times its size").remedy("export the model again");
  }
  left_ -= bytes;
}

std::string_view Cursor::bytes(uint64_t count) {
  if (count > rest_.size()) throw invalid("is truncated").remedy("download or export the model again");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint64_t Cursor::integer(size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, bytes(size).data(), size);
  return value;
}

}  // namespace halfpixel::paddle
