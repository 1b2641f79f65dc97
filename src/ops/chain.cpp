#include "ops/chain.hpp"

#include <algorithm>
#include <array>

namespace halfpixel {
namespace {

// The type of each value. With `results`, it also computes the links'.
std::vector<TensorType> follow(const Chain& chain, const Operands& in, std::vector<Tensor>* results) {
  std::vector<TensorType> types;
  for (size_t i = 0; i < in.size(); ++i) {
    types.push_back(in.has(i) ? in.type(i) : TensorType{});
    if (results != nullptr) results->push_back(in.has(i) ? in[i] : Tensor());
  }
  for (const Chain::Link& link : chain.links) {
    std::array<Operand, 3> list;
    for (size_t i = 0; i < link.operands.size(); ++i)
      list[i] = {&types[link.operands[i]], results != nullptr ? &(*results)[link.operands[i]] : nullptr};
    const Operands operands({list.data(), link.operands.size()});
    const TensorType type = link.op.infer(operands)[0];
    if (results != nullptr) {
      Tensor result = Tensor::uninitialized(type.dtype, type.shape);
      link.op.evaluate(operands, {&result, 1});
      results->push_back(result);
    }
    types.push_back(type);
  }
  return types;
}

}  // namespace

TensorType Chain::infer(const Operands& in) const { return follow(*this, in, nullptr).back(); }

void Chain::evaluate(const Operands& in, Tensor& out) const {
  std::vector<Tensor> values;
  follow(*this, in, &values);
  std::copy_n(values.back().data(), out.byte_size(), out.data());
}

}  // namespace halfpixel
