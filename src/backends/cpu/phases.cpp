#include "backends/cpu/phases.hpp"

#include <numeric>

#include "core/deferred.hpp"
#include "graph/compose.hpp"
#include "ops/axes.hpp"
#include "ops/concat.hpp"
#include "ops/gather.hpp"
#include "ops/rearrange.hpp"
#include "ops/strided_read.hpp"

namespace halfpixel::cpu {
namespace {

// The weights are [group][channel of the group][tap][input channel].
Tensor take_constant_taps(const Tensor& weights, const Shape& shape, const Tensor& zero_points, const Tensor& taps,
                          const TensorType& type, WeightCache& cache) {
  std::string cache_key = "phases" + key_part(shape) + key_part(taps.shape());
  for (const Tensor* part : {&taps, &zero_points}) {
    if (*part) cache_key.append(reinterpret_cast<const char*>(part->data()), part->byte_size());
  }
  const Shape spread = {shape[0], taps.shape()[0], shape[1], taps.shape()[1], shape[3]};
  return rearranged_weights(cache, weights, type, cache_key, [=](const Tensor& resident) {
    Tensor result(type.dtype, type.shape);
    if (zero_points) {
      const int64_t step = zero_points.size() > 1 ? 1 : 0;
      copy_strided({spread, {shape[1] * step, 0, step, 0, 0}}, zero_points, result);
    }
    for_each_index(spread.slice(0, 4), [&](const Shape& at, int64_t position) {
      const int64_t tap = taps.values<int64_t>()[at[1] * spread[3] + at[3]];
      const int64_t source = (at[0] * shape[1] + at[2]) * shape[2] + tap;
      if (tap >= 0) copy_elements(resident, source * shape[3], result, position * shape[3], shape[3]);
    });
    return result;
  });
}

// Likewise. A tap of -1 counts from the end, where one of zero points is added.
ValueId take_fed_taps(Builder& builder, ValueId weights, const Shape& shape, ValueId zero_points, const Tensor& taps) {
  weights = reshape(builder, weights, shape);
  if (std::ranges::min(taps.values<int64_t>()) < 0) {
    ValueId blank = zero_points != kAbsent ? zero_points : builder.scalar(builder.dtype(weights), 0);
    const bool is_list = builder.shape(blank).element_count() > 1;
    blank = reshape(builder, blank, is_list ? Shape{shape[0], shape[1], 1, 1} : Shape{1});
    blank = builder.add(Expand{}, {blank, builder.ints({shape[0], shape[1], 1, shape[3]})});
    weights = builder.add(Concat{2}, {weights, blank});
  }
  return transpose(builder, builder.add(Gather{2}, {weights, builder.constant(taps)}), {0, 2, 1, 3, 4});
}

}  // namespace

std::vector<PhaseRun> Phases::exact_runs() const {
  std::vector<PhaseRun> each(axis.stride);
  for (int64_t k = 0; k < axis.kernel; ++k) {
    each[phase(k)].first_tap = tap(k);  // Taps fall as k rises.
    ++each[phase(k)].kernel;
  }
  const int64_t dilation = axis.dilation / std::gcd(axis.dilation, axis.stride);
  std::vector<PhaseRun> runs;
  for (int64_t p = 0; p < axis.stride; ++p) {
    const PhaseRun& own = each[p];
    if (own.kernel == 0) continue;
    if (p > 0 && each[p - 1].kernel == own.kernel && each[p - 1].first_tap == own.first_tap) {
      ++runs.back().phases.end;
    } else {
      runs.push_back({{p, p + 1}, own.first_tap, own.kernel, dilation});
    }
  }
  return runs;
}

PhaseConv::PhaseConv(std::span<const Phases> axes, std::span<const PhaseRun> runs) {
  Shape whole_kernel;
  for (size_t i = 0; i < axes.size(); ++i) {
    whole_kernel.push_back(axes[i].axis.kernel);
    phases.push_back(runs[i].phases.size());
    kernel.push_back(runs[i].kernel);
  }
  taps = Tensor::uninitialized(DType::kInt64, {phases.element_count(), kernel.element_count()});
  std::ranges::fill(taps.values<int64_t>(), -1);
  for_each_index(whole_kernel, [&](const Shape& at, int64_t position) {
    int64_t phase = 0;
    int64_t tap = 0;
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t own = axes[i].phase(at[i]) - runs[i].phases.begin;
      if (own < 0 || own >= phases[i]) return;
      phase = phase * phases[i] + own;
      tap = tap * kernel[i] + (axes[i].tap(at[i]) - runs[i].first_tap) / runs[i].dilation;
    }
    taps.values<int64_t>()[phase * taps.shape()[1] + tap] = position;
  });
}

ValueId phase_weights(Builder& builder, ValueId weights, ValueId zero_points, int64_t groups, const PhaseConv& conv,
                      WeightCache& cache) {
  const Shape given = builder.shape(weights);
  const Shape by_groups = {groups, given[0] / groups, spatial(given).element_count(), given.back()};
  Shape result = {given[0] * conv.phases.element_count()};
  result.append(conv.kernel);
  result.push_back(given.back());
  if (!builder.value(weights) || (zero_points != kAbsent && !builder.value(zero_points)))
    return reshape(builder, take_fed_taps(builder, weights, by_groups, zero_points, conv.taps), result);
  return builder.constant(take_constant_taps(builder.value(weights), by_groups, builder.value(zero_points), conv.taps,
                                             {builder.dtype(weights), result}, cache));
}

// Once they are packed they are no longer needed, so a recipe is better than an entry of the cache.
Tensor rearranged_weights(WeightCache& cache, const Tensor& weights, const TensorType& type,
                          const std::string& cache_key, const std::function<Tensor(const Tensor&)>& make) {
  if (!Deferred::is_worthwhile(type.byte_size(), {&weights, 1}))
    return cache.derive(weights, cache_key, make).reshaped(type.shape);
  return Deferred::computed(type, cache_key, {weights}, [make](std::span<const Tensor> in) { return make(in[0]); });
}

}  // namespace halfpixel::cpu
