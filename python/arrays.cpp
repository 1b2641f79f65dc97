#include "arrays.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "halfpixel/error.hpp"
#include "objects.hpp"

namespace halfpixel::python {
namespace {

struct ElementType {
  DType ours;
  nb::dlpack::dtype theirs;
};

template <class T>
constexpr ElementType element_type() {
  return {dtype_of<T>(), nb::dtype<T>()};
}

constexpr nb::dlpack::dtype kBfloat16 = {static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};

constexpr ElementType kElementTypes[] = {
    element_type<float>(),         {DType::kFloat16, {static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1}},
    element_type<double>(),        element_type<int8_t>(),
    element_type<uint8_t>(),       element_type<int16_t>(),
    element_type<uint16_t>(),      element_type<int32_t>(),
    element_type<uint32_t>(),      element_type<int64_t>(),
    element_type<uint64_t>(),      element_type<bool>(),
    {DType::kBfloat16, kBfloat16},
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
  // NumPy passes only its own types through a buffer or DLPack, so bfloat16 goes both ways as its bits.
  if (from_str(dtype.attr("name")) == to_string(DType::kBfloat16)) {
    const nb::object bits = given.attr("copy")("C").attr("view")("uint16");
    array = dense_array(bits);
    const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    return {array.data(), shape.size(), shape.data(), bits, nullptr, kBfloat16};
  }
  if (try_view(given.attr("astype")(dtype.attr("newbyteorder")("="), "C"), array)) return array;
  throw Error(ErrorKind::kInvalid, std::string("has elements of type ") + nb::str(dtype).c_str())
      .remedy("pass an array of real numbers or booleans");
}

Tensor view_of(const DenseArray& array) {
  // A session never writes to its inputs.
  return Tensor::view(element_type_of(array)->ours, Shape(std::span(array.shape_ptr(), array.ndim())),
                      const_cast<void*>(array.data()));
}

nb::object to_numpy(Tensor tensor) {
  auto held = std::make_unique<Tensor>(std::move(tensor));
  const nb::capsule owner(held.get(), [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  Tensor& owned = *held.release();
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(owned.shape(), shape.begin());
  const DType passed = owned.dtype() == DType::kBfloat16 ? DType::kUint16 : owned.dtype();
  const nb::dlpack::dtype dtype = std::ranges::find(kElementTypes, passed, &ElementType::ours)->theirs;
  const nb::object array =
      nb::ndarray<nb::numpy>(owned.data(), owned.shape().size(), shape.data(), owner, nullptr, dtype).cast();
  return passed == owned.dtype() ? array : array.attr("view")(to_python(owned.dtype()));
}

NamedArrays::NamedArrays(const nb::dict& given) {
  arrays.reserve(given.size());
  tensors.reserve(given.size());
  for (const auto [key, value] : given) {
    std::string name = from_str(key);
    try {
      tensors.push_back({std::move(name), view_of(arrays.emplace_back(dense_array(value)))});
    } catch (const Error& error) {
      throw error.within(std::string("input ") + nb::repr(key).c_str());
    }
  }
}

}  // namespace halfpixel::python
