#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "backend/weight_cache.hpp"
#include "graph/builder.hpp"
#include "ops/window.hpp"

namespace halfpixel::cpu {

// Neighbouring phases that one convolution computes. Of the taps that any phase has, it takes first_tap + i * dilation
// for each i below `kernel`.
struct PhaseRun {
  Interval phases;
  int64_t first_tap = 0;
  int64_t kernel = 0;
  int64_t dilation = 1;

  int64_t last_tap() const { return first_tap + (kernel - 1) * dilation; }
};

// A transposed convolution on one axis. With output + pad_begin = q * stride + phase, tap k reaches the outputs of
// phase k * dilation % stride, from input q - k * dilation / stride. So each phase is an ordinary convolution.
struct Phases {
  WindowAxis axis;

  int64_t kernel() const { return (axis.span() - 1) / axis.stride + 1; }
  int64_t phase(int64_t k) const { return k * axis.dilation % axis.stride; }
  int64_t tap(int64_t k) const { return kernel() - 1 - k * axis.dilation / axis.stride; }

  // Every phase in one run. A tap that a phase lacks then needs a weight of 0, which is harmless only for integers.
  PhaseRun all() const { return {{0, axis.stride}, 0, kernel(), 1}; }
  // Runs of phases that have the same taps, so that no output reads an input outside its window. A phase that has no
  // taps is in none.
  std::vector<PhaseRun> exact_runs() const;

  // Whether all() would have few weights of 0.
  bool is_dense() const { return std::max(axis.stride, axis.span()) <= 16 * axis.kernel; }

  // The ordinary convolution may make more values of q than are needed, since it cannot pad by less than 0.
  int64_t first_q() const { return std::min(axis.pad_begin / axis.stride, kernel() - 1); }
  int64_t pad_begin() const { return kernel() - 1 - first_q(); }
  int64_t pad_end() const {
    return std::max<int64_t>(ceil_div(axis.pad_begin + axis.output, axis.stride) - axis.input, 0);
  }
  int64_t q_count() const { return pad_begin() + axis.input + pad_end() - kernel() + 1; }
  // The cells at each end of its interleaved phases that are no part of the output.
  int64_t surplus_before() const { return axis.pad_begin - first_q() * axis.stride; }
  int64_t surplus_after() const { return q_count() * axis.stride - surplus_before() - axis.output; }
};

// One ordinary convolution, which computes a run of phases on each axis.
struct PhaseConv {
  PhaseConv(std::span<const Phases> axes, std::span<const PhaseRun> runs);

  Shape phases;  // How many it has on each axis.
  Shape kernel;
  // As [phase][tap]: the tap of the transposed convolution, or -1 for one that the phase lacks.
  Tensor taps;
};

// Its weights, from those of the transposed convolution, constant or not. Its output channels are in the order group,
// phase, channel of the group. A tap that a phase lacks has the channel's zero point, or 0 if there are none.
ValueId phase_weights(Builder& builder, ValueId weights, ValueId zero_points, int64_t groups, const PhaseConv& conv,
                      WeightCache& cache);

// What make(resident) gives, for weights that a step will then pack. Arguments are as for WeightCache::derive.
Tensor rearranged_weights(WeightCache& cache, const Tensor& weights, const TensorType& type,
                          const std::string& cache_key, const std::function<Tensor(const Tensor&)>& make);

}  // namespace halfpixel::cpu
