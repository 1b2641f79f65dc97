// Weights that the model computes, or that its caller feeds, are packed in each run. A convolution then has a step
// before it that does so, and is otherwise as it would be with constant weights.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/cpu/steps/products/packed_gemm.hpp"

namespace halfpixel::cpu {

// Its first input is a node's weights.
struct PackingStep final : Step {
  PackingStep(Lowering& lowering, const Node& node);
  void run(const Task& task) const override { pack(task); }

  std::function<void(const Task&)> pack;
};
// Gives it an output of so many bytes, and adds it. Returns a port that reads that.
Port emit_packing(Lowering& lowering, const Node& node, std::unique_ptr<PackingStep> step, int64_t bytes);

// Adds the step that packs for the GEMM driver. After integers come the sums of each slot's centred weights.
Port pack_fed_weights(Lowering& lowering, const Node& node, const ConvShape& shape,
                      const std::shared_ptr<const PackedGemm>& packed);

// Whether a row's elements hold a node's integer weights once they are centred, whatever they are.
bool holds_fed_weights(const GemmKernel& row, const Graph& graph, const Node& node);

// The zero points of a node's operand, as bytes, whether they are absent, constant or computed.
class ZeroPoints {
 public:
  // It may add an input to the step.
  ZeroPoints(Lowering& lowering, const Node& node, size_t operand, Step& step);

  int32_t at(const Task& task, int64_t channel) const {
    return port_ == 0 ? flip_ : task.inputs[port_].byte_row(0)[channel * step_] ^ flip_;
  }

 private:
  int32_t flip_;
  size_t port_ = 0;
  int64_t step_ = 0;
};

// Packs panels of bytes. The sums of their weights are what the kernel makes of a pixel of ones.
class BytePacker {
 public:
  BytePacker(Lowering& lowering, const Node& node, const GemmLayout& layout, Step& step);

  const ZeroPoints& zero_points() const { return zero_points_; }
  int64_t scratch_bytes() const;
  // The matrix's outputs are the node's from `first_output` on. It uses the start of the task's scratch memory, and
  // gives a sum for each slot of the panel.
  void pack(const Task& task, PackArgs matrix, int64_t first_output, int64_t panel, std::byte* to, int32_t* sums) const;

 private:
  GemmLayout layout_;
  ZeroPoints zero_points_;
  std::vector<std::byte> ones_;
  std::vector<int32_t> offsets_;
  std::vector<int32_t> no_bias_;
};

}  // namespace halfpixel::cpu
