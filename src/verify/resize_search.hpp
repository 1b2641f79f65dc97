// Finds the setting of a Resize that would explain a difference.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.hpp"
#include "halfpixel/session.hpp"
#include "ops/resize.hpp"

namespace halfpixel {

// As in "transform asymmetric in place of half_pixel". Empty if no setting differs.
std::string describe_change(const Resize& from, const Resize& to);

struct ResizeFinding {
  const Node* node;    // The first that was changed.
  size_t changed = 1;  // How many were.
  std::string change;
};

// Runs the graph with other settings, on all its Resize nodes and on each alone, the likeliest first, until its outputs
// are accepted.
std::optional<ResizeFinding> search_resize_settings(const Graph& graph, std::span<const Tensor> inputs,
                                                    const SessionOptions& options,
                                                    const std::function<bool(std::span<const Tensor>)>& accepts);

}  // namespace halfpixel
