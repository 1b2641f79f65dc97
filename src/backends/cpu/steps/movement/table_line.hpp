// A line of output whose cells are listed by a table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/cpu/steps/movement/cells.hpp"

namespace halfpixel::cpu {

// Where the cells lie close together, as in a reversal, a short step or a transpose of a few channels, each vector of
// the line is permuted out of a few vectors of the input. Otherwise they are picked one by one.
class TableLine {
 public:
  TableLine() = default;
  // It will be used `uses` times, which says whether looking for a permutation can pay.
  TableLine(const Kernels& kernels, const Places& places, int64_t uses);

  void copy(const ByteRows& rows) const;

 private:
  bool find_windows(int64_t lane_bytes, int64_t lanes);

  std::vector<int32_t> places_;
  int64_t element_bytes_ = 0;
  int64_t cell_bytes_ = 0;
  decltype(IndexKernels::permute_bytes) permute_ = nullptr;
  int64_t windows_ = 0;
  std::vector<int64_t> offsets_;
  Tensor choices_;  // Of bytes, and aligned.
};

}  // namespace halfpixel::cpu
