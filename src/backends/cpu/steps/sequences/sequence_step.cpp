#include "backends/cpu/steps/sequences/sequence_step.hpp"

#include <cstring>

namespace halfpixel::cpu {
namespace {

// Either height of the GEMM kernels' tiles divides it.
constexpr int64_t kMostSequences = 48;

}  // namespace

SequenceStep::SequenceStep(const Lowering& lowering, const RecurrentSizes& given)
    : kernels(*lowering.machine.kernels->recurrent), sizes(given), block_(std::min(given.batch, kMostSequences)) {
  units = sizes.batch;
}

void SequenceStep::run(const Task& task) const {
  for (int64_t first = task.units.begin; first < task.units.end; first += block_)
    run_block(task, {first, std::min(first + block_, task.units.end)});
}

void SequenceStep::open(Lowering& lowering, const Node& node, size_t operand, Access access) {
  if (node.input(operand) == kAbsent) return;
  inputs.push_back(lowering.read(node.inputs[operand], access));
  ports_[operand] = static_cast<uint8_t>(inputs.size());
}

// The spare line is for a kernel that reads a vector past the end.
int64_t SequenceStep::reserve(int64_t bytes) {
  const int64_t offset = scratch_bytes;
  scratch_bytes += round_up(bytes, kLineBytes) + kLineBytes;
  return offset;
}

// A step that costs more is cut into pieces, so that it can be cancelled, and each would fetch all the weights. These
// steps have checkpoints of their own instead.
void SequenceStep::set_cost(double step_cycles) {
  constexpr double kMostUncut = 4e7;
  cycles = std::min(step_cycles * static_cast<double>(sizes.steps * sizes.batch), kMostUncut);
}

void copy_rows(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows, int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(static_cast<std::byte*>(to) + row * to_stride, static_cast<const std::byte*>(from) + row * from_stride,
                bytes);
  }
}

}  // namespace halfpixel::cpu
