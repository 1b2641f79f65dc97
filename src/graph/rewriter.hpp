#pragma once

#include <map>
#include <vector>

#include "graph/builder.hpp"

namespace halfpixel {

// Builds a graph from another, node by node, keeping track of which new value stands for each old one.
class Rewriter {
 public:
  // For a part, time and memory do not depend on the size of the whole.
  enum class Extent { kWhole, kPart };

  // The new graph has the same inputs.
  explicit Rewriter(const Graph& source);
  // The caller adds the inputs and binds them.
  Rewriter(const Graph& source, bool specialized, Extent extent = Extent::kWhole);

  Builder& builder() { return builder_; }
  // The new value for an old one that is bound, constant or absent.
  ValueId operator[](ValueId old);
  ValueIds operator[](const ValueIds& old);
  void bind(ValueId old, ValueId replacement) { new_id(old) = replacement; }

  void copy(const Node& node);
  // Adds a node under the old one's name, and binds the old one's outputs to its own.
  void replace(const Node& node, const Op& op, ValueIds inputs);

  Graph finish() &&;

 private:
  ValueId& new_id(ValueId old);

  const Graph& source_;
  Builder builder_;
  ValueIds new_ids_;
  std::map<ValueId, ValueId> new_ids_of_part_;
};

}  // namespace halfpixel
