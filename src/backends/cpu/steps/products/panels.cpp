#include "backends/cpu/steps/products/panels.hpp"

#include <algorithm>
#include <cmath>

#include "backend/weight_cache.hpp"

namespace halfpixel::cpu {
namespace {

int64_t steps_of(const GemmKernel& kernel, GemmDepth depth) { return depth.runs * ceil_div(depth.run, kernel.group); }

int64_t choose_slice_steps(const GemmKernel& kernel, int64_t outputs, GemmDepth depth, int64_t cache_bytes,
                           GemmLayout::Slicing slicing) {
  constexpr int64_t kMaxSliceSteps = 768;
  const int64_t steps = steps_of(kernel, depth);
  const bool can_slice = slicing == GemmLayout::Slicing::kIfLarge && kernel.can_resume && depth.runs == 1 &&
                         depth.run % kernel.group == 0 && outputs % kernel.lanes == 0;
  if (!can_slice || outputs * steps * kernel.word_bytes <= cache_bytes / 2) return steps;
  return std::min(round_up(ceil_div(steps, ceil_div(steps, kMaxSliceSteps)), kernel.lanes), steps);
}

// Infinite if the row does not suit.
double cycles_on(const GemmKernel& kernel, const Machine& machine, const GemmProblem& problem) {
  const int64_t vectors = ceil_div(problem.outputs, kernel.lanes);
  if (kernel.source != problem.source || !machine.has(kernel.features) || problem.pixels < kernel.least_pixels ||
      (kernel.takes_one_panel && vectors > kernel.panel_vectors)) {
    return HUGE_VAL;
  }
  const GemmDepth depth = problem.depth_for(kernel);
  if (depth.run < (kernel.overlaps_words ? kernel.group : 1)) return HUGE_VAL;
  return kernel.cycles(vectors, steps_of(kernel, depth));
}

}  // namespace

void pack_panel(const Kernels& kernels, MatrixSource source, Interval outputs, int64_t depth, float* to) {
  const auto* first = reinterpret_cast<const std::byte*>(source.data + outputs.begin * source.output_step);
  kernels.gemm[0]->pack({first, source.output_step, source.depth_step, outputs.size(), {1, depth}},
                        reinterpret_cast<std::byte*>(to));
}

PanelSplit::PanelSplit(int64_t outputs, int64_t lanes, int64_t most_vectors, int64_t vector_bytes, int64_t cache_bytes)
    : outputs_(outputs), lanes_(lanes) {
  const int64_t vectors = ceil_div(outputs, lanes);
  // Every tile of pixels reads the whole panel, so a very deep one is made narrower to stay in the cache.
  count_ = ceil_div(vectors, std::min(std::max<int64_t>(cache_bytes / 2 / vector_bytes, 2), most_vectors));
  vectors_each_ = vectors / count_;
  wider_panels_ = vectors % count_;
}

const GemmKernel& choose_kernel(const Machine& machine, const GemmProblem& problem) {
  // Shorter vectors load twice as fast, which tells where one holds all the outputs.
  constexpr double kNarrowSpeed = 1.7;
  const GemmKernel* best = machine.kernels->gemm[0];
  double least = HUGE_VAL;
  for (const Kernels* table : {&machine.kernels_for(problem.outputs), machine.kernels}) {
    for (const GemmKernel* const* row = table->gemm; *row != nullptr; ++row) {
      const double cycles = cycles_on(**row, machine, problem) / (table != machine.kernels ? kNarrowSpeed : 1);
      if (cycles >= least) continue;
      least = cycles;
      best = *row;
    }
  }
  return *best;
}

GemmLayout::GemmLayout(const GemmKernel& row, int64_t outputs, GemmDepth depth, int64_t cache_bytes, Slicing slicing)
    : GemmLayout(row, outputs, depth, cache_bytes, choose_slice_steps(row, outputs, depth, cache_bytes, slicing)) {}

GemmLayout::GemmLayout(const GemmKernel& row, int64_t outputs, GemmDepth depth, int64_t cache_bytes,
                       int64_t slice_steps)
    : PanelSplit(outputs, row.lanes, row.panel_vectors, slice_steps * row.lanes * row.word_bytes, cache_bytes),
      kernel_(&row),
      depth_(depth),
      steps_(steps_of(row, depth)),
      slice_steps_(slice_steps) {}

// With few pixels, the weights come from far off at a vector every four cycles.
double GemmLayout::cycles(int64_t pixels) const {
  const int64_t vectors = padded_outputs() / kernel_->lanes;
  const double pixel = kernel_->cycles(vectors, steps_) + 4 * static_cast<double>(count());
  return pixel * static_cast<double>(pixels) + static_cast<double>(4 * vectors * steps_);
}

std::string GemmLayout::cache_key() const {
  const int64_t run = depth_.run % kernel_->group != 0 ? depth_.run : 0;
  return kernel_->name +
         key_part({kernel_->lanes, kernel_->sum_bytes, kernel_->group, padded_outputs(), count(), run, slice_steps_});
}

std::vector<int32_t> GemmLayout::word_offsets(int64_t runs, int64_t run_step) const {
  std::vector<int32_t> offsets;
  offsets.reserve(steps_of(*kernel_, {runs, depth_.run}));
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t word = 0; word * kernel_->group < depth_.run; ++word) {
      const int64_t start = word_start(word, kernel_->group, depth_.run, kernel_->overlaps_words);
      offsets.push_back(static_cast<int32_t>(run * run_step + start));
    }
  }
  return offsets;
}

void GemmLayout::pack(PackArgs matrix, int64_t element_bytes, Interval slice, int64_t panel, std::byte* to) const {
  const Interval own = outputs(panel);
  matrix.weights += (own.begin * matrix.output_step + slice.begin * kernel_->group * matrix.depth_step) * element_bytes;
  matrix.outputs = own.size();
  matrix.depth = is_sliced() ? GemmDepth{1, slice.size() * kernel_->group} : depth_;
  if (matrix.zero_points != nullptr) matrix.zero_points += own.begin;
  kernel_->pack(matrix, to);
}

void GemmLayout::pack(const PackArgs& matrix, int64_t element_bytes, std::byte* to) const {
  for (Interval slice = slice_at(0); slice.size() > 0; slice = slice_at(slice.end)) {
    for (int64_t panel = 0; panel < count(); ++panel)
      pack(matrix, element_bytes, slice, panel, to + offset(slice, panel));
  }
}

}  // namespace halfpixel::cpu
