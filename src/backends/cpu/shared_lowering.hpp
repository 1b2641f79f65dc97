// A graph is lowered again for each input size. What no size changes is worked out once, and kept here.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/cpu/rounding.hpp"
#include "graph/graph.hpp"
#include "kernels/machine.hpp"

namespace halfpixel::cpu {

// Any number of threads may use one.
class SharedLowering {
 public:
  SharedLowering(const Graph& graph, const Machine& machine, Rounding admitted);

  // What make() gave for this node before, or gives now. A node has one such thing of each type.
  template <class Make>
  auto once(size_t node, const Make& make) {
    using Made = decltype(make());
    constexpr uint64_t kType = hash_of_type_name<Made>();
    std::shared_ptr<const void> made = find(node, kType);
    if (!made) made = keep(node, kType, std::make_shared<Made>(make()));
    return std::static_pointer_cast<const Made>(std::move(made));
  }

  struct Names {
    std::string node;
    std::string op;
  };
  const std::shared_ptr<const std::vector<Names>> names;  // By node. They outlive the graph.
  const std::vector<bool> is_put_off;       // By node: it is lowered only if something asks for its result.
  const std::vector<bool> subnormals_show;  // By value.
  const Rounding rounding;
  const std::vector<bool> in_halves;  // By node: it may compute in float16.

 private:
  struct Entry {
    uint64_t type;
    std::shared_ptr<const void> made;
  };

  std::shared_ptr<const void> find(size_t node, uint64_t type);
  std::shared_ptr<const void> keep(size_t node, uint64_t type, std::shared_ptr<const void> made);

  // By node. An operand that follows from the sizes looks like a constant once they are known, but is not one.
  std::vector<bool> has_sized_operand_;
  std::mutex mutex_;
  std::vector<std::vector<Entry>> entries_;
};

}  // namespace halfpixel::cpu
