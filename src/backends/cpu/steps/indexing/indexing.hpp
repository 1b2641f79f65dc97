// How the nodes that index, scan, rank and sample become steps. As in steps.hpp, false means that nothing was added.
#pragma once

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

// Any of those below, and NonMaxSuppression, Noise and OverlapAdd.
bool lower_indexing(Lowering& lowering, const Node& node);

// Every gather and scatter.
bool lower_indexed(Lowering& lowering, const Node& node);
bool lower_scan(Lowering& lowering, const Node& node);
bool lower_top_k(Lowering& lowering, const Node& node);
bool lower_grid_sample(Lowering& lowering, const Node& node);
// RoiAlign and RoiPool.
bool lower_box_pool(Lowering& lowering, const Node& node);

// A step that may find fault with the values of its operands. Its errors name the node.
class CheckingStep : public Step {
 public:
  void run(const Task& task) const final;

 private:
  virtual void run_checked(const Task& task) const = 0;
};

}  // namespace halfpixel::cpu
