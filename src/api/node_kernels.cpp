#include "api/node_kernels.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace halfpixel {
namespace {

constexpr std::string_view kSeparator = "; ";

void add_kernel(NodeInfo& node, const std::string& kernel) {
  const auto framed = [](const std::string& list) { return std::string(kSeparator).append(list).append(kSeparator); };
  if (node.kernel.empty()) {
    node.kernel = kernel;
  } else if (framed(node.kernel).find(framed(kernel)) == std::string::npos) {
    node.kernel.append(kSeparator).append(kernel);
  }
}

// Several nodes of one operator may come from one node of a file. Their results' sizes usually tell them apart.
void attribute(const StepProfile& step, std::vector<NodeInfo*> namesakes) {
  const auto narrow = [&](const auto& fits) {
    if (std::ranges::none_of(namesakes, fits)) return false;
    std::erase_if(namesakes, std::not_fn(fits));
    return true;
  };
  const std::string first_op = step.op.substr(0, step.op.find('+'));
  if (!narrow([&](const NodeInfo* node) { return node->op == first_op; })) {
    // A copy only brings an operand into the form that a kernel wants.
    if (step.op != "Copy") add_kernel(*namesakes.front(), step.kernel);
    return;
  }
  narrow([&](const NodeInfo* node) { return node->shape == step.shape; });
  for (NodeInfo* node : namesakes) add_kernel(*node, step.kernel);
}

}  // namespace

void name_kernels(std::span<const StepProfile> steps, std::span<NodeInfo> nodes) {
  std::map<std::string_view, std::vector<NodeInfo*>> by_name;
  for (NodeInfo& node : nodes) by_name[node.name].push_back(&node);
  for (const StepProfile& step : steps) {
    if (const auto found = by_name.find(step.name); found != by_name.end()) attribute(step, found->second);
  }
  for (NodeInfo& node : nodes) {
    if (node.kernel.empty()) node.kernel = "fused";
  }
}

}  // namespace halfpixel
