// How a matrix of weights is cut and laid out for one row of the table of GEMM kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kernels/machine.hpp"

namespace halfpixel::cpu {

// A matrix whose element for output n and input k is data[n * output_step + k * depth_step].
struct MatrixSource {
  const float* data;
  int64_t output_step;
  int64_t depth_step;
};

// For Kernels::matrix. Writes some outputs of a matrix as [depth][outputs, rounded up to whole vectors]. There are no
// more than a panel has.
void pack_panel(const Kernels& kernels, MatrixSource source, Interval outputs, int64_t depth, float* to);

// How a matrix's outputs are cut for a matrix kernel: into panels of a few vectors, as even as can be.
class PanelSplit {
 public:
  // `vector_bytes` is the size of the weights for one vector of outputs.
  PanelSplit(int64_t outputs, int64_t lanes, int64_t most_vectors, int64_t vector_bytes, int64_t cache_bytes);

  int64_t count() const { return count_; }
  Interval outputs(int64_t panel) const { return {first_output(panel), std::min(first_output(panel + 1), outputs_)}; }
  // For count(), the number of outputs rounded up to whole vectors.
  int64_t first_output(int64_t panel) const {
    return (panel * vectors_each_ + std::min(panel, wider_panels_)) * lanes_;
  }
  int64_t padded_outputs() const { return first_output(count_); }

 private:
  int64_t outputs_;
  int64_t lanes_;
  int64_t count_;
  int64_t vectors_each_;
  int64_t wider_panels_;  // The first few have one vector more.
};

// What decides among the rows of the table.
struct GemmProblem {
  DType source;
  int64_t outputs;
  int64_t pixels;
  // The depth as a row would see it, or none at all if the layer cannot use that row.
  std::function<GemmDepth(const GemmKernel&)> depth_for;
};

// The cheapest row that this processor has and the problem admits.
const GemmKernel& choose_kernel(const Machine& machine, const GemmProblem& problem);

// Packed weights are [slice][panel][step][output][word].
//
// There is more than one slice of the depth only where the weights would not stay in the cache. One slice of many
// pixels does, so each weight is fetched once for them all. The sums wait in the output from one slice to the next.
class GemmLayout : public PanelSplit {
 public:
  enum class Slicing { kNever, kIfLarge };

  GemmLayout(const GemmKernel& row, int64_t outputs, GemmDepth depth, int64_t cache_bytes,
             Slicing slicing = Slicing::kNever);

  // The same slices and panels, for a row with narrower words.
  GemmLayout on(const GemmKernel& row) const {
    GemmLayout same = *this;
    same.kernel_ = &row;
    return same;
  }

  const GemmKernel& kernel() const { return *kernel_; }
  int64_t steps() const { return steps_; }
  // Whether the words follow each other in the input.
  bool is_consecutive() const { return depth_.runs == 1 && steps_ * kernel_->group == depth_.run; }
  bool is_sliced() const { return slice_steps_ < steps_; }
  Interval slice_at(int64_t step) const { return {step, std::min(step + slice_steps_, steps_)}; }
  // Where a panel of a slice starts, in bytes.
  int64_t offset(Interval slice, int64_t panel) const {
    return (slice.begin * padded_outputs() + first_output(panel) * slice.size()) * kernel_->word_bytes;
  }
  int64_t offset(int64_t panel) const { return offset(slice_at(0), panel); }
  Prefetch panel_of(const std::byte* weights, Interval slice, int64_t panel) const {
    return {weights + offset(slice, panel), offset(slice, panel + 1) - offset(slice, panel)};
  }
  int64_t bytes() const { return padded_outputs() * steps_ * kernel_->word_bytes; }
  double cycles(int64_t pixels) const;
  // For the weight cache.
  std::string cache_key() const;

  // Where the words of this many runs lie, if the runs are `run_step` apart.
  std::vector<int32_t> word_offsets(int64_t runs, int64_t run_step) const;

  // `matrix` describes the whole of it, whose elements have this size.
  void pack(PackArgs matrix, int64_t element_bytes, Interval slice, int64_t panel, std::byte* to) const;
  void pack(const PackArgs& matrix, int64_t element_bytes, std::byte* to) const;

  // Calls multiply(arguments, outputs) for each of these panels of one slice. `whole` is for the whole matrix. If it
  // names something to prefetch, then the last panel fetches that, and each other panel the next.
  template <class Multiply>
  void for_each_panel(const GemmArgs& whole, Interval slice, Interval panels, const Multiply& multiply) const {
    GemmArgs args = whole;
    args.input += slice.begin * kernel_->group * kernel_->input_bytes;
    args.steps = slice.size();
    args.run_steps = std::min(run_steps_, args.steps);
    args.resumes = slice.begin > 0;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const Interval own = outputs(panel);
      const bool fetches_next = whole.prefetch.data != nullptr && panel + 1 < panels.end;
      args.weights = whole.weights + offset(slice, panel);
      args.prefetch = fetches_next ? panel_of(whole.weights, slice, panel + 1) : whole.prefetch;
      args.bias = whole.bias != nullptr ? whole.bias + own.begin * kernel_->sum_bytes / kFloatBytes : nullptr;
      multiply(args, own);
    }
  }

 private:
  GemmLayout(const GemmKernel& row, int64_t outputs, GemmDepth depth, int64_t cache_bytes, int64_t slice_steps);

  const GemmKernel* kernel_;
  GemmDepth depth_;
  int64_t steps_;
  int64_t slice_steps_;
  int64_t run_steps_ = steps_ / depth_.runs;
};

}  // namespace halfpixel::cpu
