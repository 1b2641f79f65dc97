#include "ops/integer_svdf.hpp"

#include <algorithm>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "ops/quantization.hpp"
#include "ops/recurrent.hpp"

namespace halfpixel {

std::vector<TensorType> IntegerSvdf::infer(const Operands& in) {
  using enum DType;
  in.expect_count(3, 1);
  expect_operand(in, kX, {kInt32, {kUnknown, kUnknown}});
  expect_operand(in, kWeights, {kInt16, {kUnknown, kUnknown}});
  const Shape& x = in.shape(kX);
  const Shape& weights = in.shape(kWeights);
  const TensorType state = {kInt16, {x[0], weights.is_static() ? weights.element_count() : kUnknown}};
  expect_operand(in, kState, state);
  expect_operand(in, kBias, {kInt32, {weights[1]}});
  if (weights.is_static() && x[1] > state.shape[1])
    throw invalid("has {} filters, but a state of only {}", x[1], state.shape[1]);
  return {{kInt8, {x[0], weights[1]}}, state};
}

void IntegerSvdf::evaluate(const Operands& in, std::span<Tensor> out) const {
  const int64_t filters = in.shape(kX)[1];
  const int64_t length = in.shape(kState)[1];
  const int64_t units = in.shape(kWeights)[1];
  const int16_t* weights = in[kWeights].values<int16_t>().data();
  Checkpoints checkpoints;
  for (int64_t n = 0; n < in.shape(kX)[0]; ++n) {
    const int16_t* before = in[kState].values<int16_t>().data() + n * length;
    const int32_t* x = in[kX].values<int32_t>().data() + n * filters;
    int16_t* state = out[1].values<int16_t>().data() + n * length;
    int16_t* newest = std::copy(before + filters, before + length, state);
    for (int64_t i = 0; i < filters; ++i)
      newest[i] = static_cast<int16_t>(saturate(hp_scale(x[i], for_state), {INT16_MIN, INT16_MAX}));
    for (int64_t unit = 0; unit < units; ++unit) {
      int64_t sum = in.has(kBias) ? in[kBias].values<int32_t>()[unit] : 0;
      for (int64_t i = unit; i < length; i += units) sum += int64_t{state[i]} * weights[i];
      const int64_t y = int64_t{hp_scale(static_cast<int32_t>(sum), for_output)} + output_zero_point;
      out[0].values<int8_t>()[n * units + unit] = static_cast<int8_t>(saturate(y, {INT8_MIN, INT8_MAX}));
    }
    checkpoints.after(length);
  }
}

}  // namespace halfpixel
