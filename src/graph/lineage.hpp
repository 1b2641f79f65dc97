// Passes fuse and fold nodes, and the one that is left has only one of their names. A caller may know any of them.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "graph/graph.hpp"

namespace halfpixel {

using NodeNames = std::set<std::string, std::less<>>;

// The names of a file's nodes, with which reads which.
class Lineage {
 public:
  // It includes the graphs of control flow.
  explicit Lineage(const Graph& imported) { add(imported); }

  bool has(const std::string& name) const { return nodes_.contains(name); }
  // For a convolution or a matrix product: whether another depends on it.
  bool reaches_product(const std::string& name) const { return !has(name) || nodes_.at(name).reaches_product; }
  // The names of the nodes that do the work of these in `graph`, which is a rewrite of the file's or of a part of it.
  NodeNames heirs(std::span<const std::string> names, const Graph& graph) const;

 private:
  using Links = SmallVector<const std::string*, 2>;

  struct FileNode {
    bool multiplies = false;
    bool reaches_product = false;
    Links producers;
    Links readers;
  };

  void add(const Graph& graph);
  void follow(const std::string& name, Links FileNode::* links, const NodeNames& present, NodeNames& found) const;

  std::unordered_map<std::string, FileNode> nodes_;
};

}  // namespace halfpixel
