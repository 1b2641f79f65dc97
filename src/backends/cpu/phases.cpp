#include "backends/cpu/phases.hpp"

#include "core/text.hpp"
#include "ops/axes.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel::cpu {

Tensor phase_weights(const Tensor& weights, const Tensor& zero_points, int64_t groups, const Phases& down,
                     const Phases& across, WeightCache& cache) {
  std::string form = text("phases {} {} {} {} {} ", groups, down.axis.stride, down.axis.dilation, across.axis.stride,
                          across.axis.dilation);
  if (zero_points) form.append(reinterpret_cast<const char*>(zero_points.data()), zero_points.byte_size());
  return cache.derive(weights, form, [&] {
    const Shape& shape = weights.shape();
    const int64_t per_group = shape[0] / groups;
    const Shape spread = {groups,          down.axis.stride, across.axis.stride, per_group, down.kernel(),
                          across.kernel(), shape[3]};
    Tensor result(weights.dtype(), {product(spread, 0, 4), down.kernel(), across.kernel(), shape[3]});
    if (zero_points) {
      const int64_t step = zero_points.size() > 1 ? 1 : 0;
      copy_strided({spread, {per_group * step, 0, 0, step, 0, 0, 0}}, zero_points, result);
    }
    const Shape strides = dense_strides(spread);
    for_each_index(shape.slice(0, 3), [&](const Shape& at, int64_t position) {
      const Shape to = {at[0] / per_group, down.phase(at[1]), across.phase(at[2]),
                        at[0] % per_group, down.tap(at[1]),   across.tap(at[2])};
      copy_elements(weights, position * shape[3], result, dot(to, strides), shape[3]);
    });
    return result;
  });
}

}  // namespace halfpixel::cpu
