// Which nodes may compute in 16-bit floats.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/lineage.hpp"
#include "halfpixel/session.hpp"

namespace halfpixel::cpu {

// What the caller asked for.
struct PrecisionOptions {
  Precision precision = Precision::kExact;
  std::vector<std::string> keep_float32 = {};
  std::shared_ptr<const Lineage> lineage = {};  // Without it, a name matches only the nodes that still have it.
};

// The same for one graph whose nodes are fused, and for its parts.
class Rounding {
 public:
  Rounding(const PrecisionOptions& options, const Graph& graph);

  bool admits(const Node& node) const { return is_relaxed_ && !kept_.contains(node.name); }
  // Whether no product of the model depends on the node.
  bool is_last_product(const Node& node) const { return lineage_ && !lineage_->reaches_product(node.name); }

 private:
  bool is_relaxed_;
  NodeNames kept_;
  std::shared_ptr<const Lineage> lineage_;
};

}  // namespace halfpixel::cpu
