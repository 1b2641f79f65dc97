// What the steps of recurrent cells share. A unit is one sequence of the batch. A block of them goes through all the
// time steps together, with its state in scratch memory, so that each step fetches the weights once for them all.
#pragma once

#include <array>

#include "backends/cpu/steps/sequences/state_matrix.hpp"
#include "kernels/recurrent/recurrent.hpp"

namespace halfpixel::cpu {

class SequenceStep : public Step {
 public:
  void run(const Task& task) const final;

 protected:
  SequenceStep(const Lowering& lowering, const RecurrentSizes& given);

  virtual void run_block(const Task& task, Interval sequences) const = 0;

  int64_t block() const { return block_; }

  // Opens a port, unless the operand is absent.
  void open(Lowering& lowering, const Node& node, size_t operand, Access access);
  // Null if it has no port.
  template <class T>
  const T* operand(const Task& task, size_t i) const {
    return ports_[i] == 0 ? nullptr : reinterpret_cast<const T*>(task.inputs[ports_[i] - 1].data);
  }

  // Each gives an offset in the scratch memory. The second is for a padded row for each sequence of a block.
  int64_t reserve(int64_t bytes);
  int64_t reserve_rows(int64_t count, int64_t element_bytes) {
    return reserve(block_ * padded_row(count) * element_bytes);
  }
  template <class T>
  static T* scratch(const Task& task, int64_t offset) {
    return reinterpret_cast<T*>(task.scratch + offset);
  }

  // From the cycles of one step of one sequence.
  void set_cost(double step_cycles);

  const RecurrentKernels& kernels;
  const RecurrentSizes sizes;

 private:
  int64_t block_;
  std::array<uint8_t, kMaxPorts> ports_ = {};  // By operand, counted from 1.
};

// Between dense rows and padded ones. Strides and sizes are in bytes.
void copy_rows(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows, int64_t bytes);

}  // namespace halfpixel::cpu
