#include "formats/tflite/node_reader.hpp"

#include "ops/unary.hpp"

namespace halfpixel::tflite {

void NodeReader::expect_rank(size_t i, size_t expected, std::string_view role) const {
  if (rank(i) != expected) throw invalid("the {} must have rank {}, got {}", role, expected, builder_.shape(input(i)));
}

ValueId NodeReader::weights(size_t i) const {
  const ValueId id = input(i);
  return id != kAbsent && builder_.dtype(id) == DType::kFloat16 ? cast(builder_, id, DType::kFloat32) : id;
}

ValueId NodeReader::list(size_t i) const {
  const DType dtype = builder_.dtype(input(i));
  if (!is_integer(dtype)) throw invalid("input {} must hold integers, got {}", i, dtype);
  const ValueId wide = cast(builder_, input(i), DType::kInt64);
  return rank(i) == 1 ? wide : reshape(builder_, wide, {-1});
}

Shape NodeReader::constant_list(size_t i, std::string_view role) const {
  const Tensor values = builder_.value(list(i));
  if (!values) throw unsupported("the {} must be constant", role);
  return Shape(values.values<int64_t>());
}

int64_t NodeReader::constant_int(size_t i, std::string_view role) const {
  const Shape values = constant_list(i, role);
  if (values.size() != 1) throw invalid("the {} must be one number, got {}", role, values);
  return values[0];
}

void NodeReader::expect_outputs(int64_t count) const {
  if (std::cmp_not_equal(count, output_count())) {
    throw invalid("its options ask for {} outputs, but it has {}", count, output_count());
  }
}

ValueId NodeReader::activate(ValueId x, schema::Activation activation) const {
  using enum schema::Activation;
  switch (activation) {
    case NONE: return x;
    case RELU: return add(relu(), {x});
    case RELU_N1_TO_1: return add(Unary{Unary::Kind::kClamp, -1, 1}, {x});
    case RELU6: return add(Unary{Unary::Kind::kClamp, 0, 6}, {x});
    // Most of LiteRT's kernels silently skip these two, so a file that names one has no single meaning.
    case TANH:
    case SIGN_BIT: throw unsupported("the fused activation is {}", schema::EnumNameActivation(activation));
  }
  throw invalid("unknown fused activation {}", static_cast<int>(activation));
}

const void* NodeReader::empty_table() {
  // A vtable of 4 bytes for a table of 4, then the table: just its distance from the vtable.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return &kBytes[4];
}

DType index_type(schema::ElementType type) {
  if (type == schema::ElementType::INT32) return DType::kInt32;
  if (type == schema::ElementType::INT64) return DType::kInt64;
  throw invalid("the output type must be INT32 or INT64, got type {}", static_cast<int>(type));
}

}  // namespace halfpixel::tflite
