#include "backends/cpu/steps/indexing/indexing.hpp"

#include "halfpixel/error.hpp"
#include "ops/cumulative_sum.hpp"
#include "ops/gather.hpp"
#include "ops/grid_sample.hpp"
#include "ops/indexed.hpp"
#include "ops/roi_align.hpp"
#include "ops/roi_pool.hpp"
#include "ops/top_k.hpp"

namespace halfpixel::cpu {

bool lower_indexing(Lowering& lowering, const Node& node) {
  const Op& op = node.op;
  if (op.is<Gather, GatherElements, GatherND, ScatterElements, ScatterND>()) return lower_indexed(lowering, node);
  if (op.is<CumulativeSum>()) return lower_scan(lowering, node);
  if (op.is<TopK>()) return lower_top_k(lowering, node);
  if (op.is<GridSample>()) return lower_grid_sample(lowering, node);
  if (op.is<RoiAlign, RoiPool>()) return lower_box_pool(lowering, node);
  return false;
}

void CheckingStep::run(const Task& task) const {
  try {
    run_checked(task);
  } catch (const Error& error) {
    throw error.within(describe_node(profile.name, profile.op));
  }
}

}  // namespace halfpixel::cpu
