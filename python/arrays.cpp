#include "arrays.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "halfpixel/error.hpp"

namespace halfpixel::python {
namespace {

namespace nb = nanobind;

struct ElementType {
  DType ours;
  nb::dlpack::dtype theirs;
};

template <class T>
constexpr ElementType element_type() {
  return {dtype_of<T>(), nb::dtype<T>()};
}

constexpr ElementType kElementTypes[] = {
    element_type<float>(),    {DType::kFloat16, {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1}},
    element_type<double>(),   element_type<int8_t>(),
    element_type<uint8_t>(),  element_type<int16_t>(),
    element_type<uint16_t>(), element_type<int32_t>(),
    element_type<uint32_t>(), element_type<int64_t>(),
    element_type<uint64_t>(), element_type<bool>(),
};

const ElementType* element_type_of(const DenseArray& array) {
  const auto* found = std::ranges::find(kElementTypes, array.dtype(), &ElementType::theirs);
  return found == std::end(kElementTypes) ? nullptr : found;
}

bool try_view(nb::handle value, DenseArray& array) {
  return nb::try_cast(value, array, /*convert=*/false) && array.is_valid() && element_type_of(array) != nullptr &&
         reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() == 0;
}

}  // namespace

DenseArray dense_array(nb::handle value) {
  DenseArray array;
  if (try_view(value, array)) return array;
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::object given = numpy.attr("asarray")(value);
  const nb::object dtype = given.attr("dtype");
  if (try_view(given.attr("astype")(dtype.attr("newbyteorder")("="), "C"), array)) return array;
  throw Error(ErrorKind::kInvalid, std::string("has elements of type ") + nb::str(dtype).c_str())
      .remedy("pass an array of real numbers or booleans");
}

Tensor view_of(const DenseArray& array) {
  // A session never writes to its inputs.
  return Tensor::view(element_type_of(array)->ours, Shape(std::span(array.shape_ptr(), array.ndim())),
                      const_cast<void*>(array.data()));
}

nb::object to_numpy(const Tensor& tensor) {
  auto held = std::make_unique<Tensor>(tensor);
  const nb::capsule owner(held.get(), [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  void* data = held.release()->data();
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(tensor.shape(), shape.begin());
  const nb::dlpack::dtype dtype = std::ranges::find(kElementTypes, tensor.dtype(), &ElementType::ours)->theirs;
  return nb::ndarray<nb::numpy>(data, tensor.shape().size(), shape.data(), owner, nullptr, dtype).cast();
}

}  // namespace halfpixel::python
