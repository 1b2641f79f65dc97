// Concatenating, splitting, shuffling and padding channels compute nothing until a kernel needs the result. Until then
// the value is only a list of where each channel of a pixel comes from, so a chain of them costs one copy, or none.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace halfpixel::cpu {

struct ChannelSource {
  ValueId value = kAbsent;  // kAbsent for a channel of zeros.
  int32_t channel = 0;      // Along that value's last axis.
};

// A float32 tensor, flattened to [pixels, channels]. Every source has the same number of pixels.
struct ChannelMap {
  int64_t pixels = 0;
  std::vector<ChannelSource> channels;

  int64_t size() const { return static_cast<int64_t>(channels.size()); }
  // How many of the first channels are consecutive channels of one value.
  int64_t leading_run() const;
  std::vector<ValueId> sources() const;
};

// The map of a value onto itself, unless it is too wide for maps to pay.
std::optional<ChannelMap> identity_map(const Graph& graph, ValueId id);

using MapOf = std::function<std::optional<ChannelMap>(ValueId)>;
// The map of a node's result, given those of its operands, if the node only moves floats within each pixel.
std::optional<ChannelMap> map_channels(const Graph& graph, const Node& node, const MapOf& map_of);

}  // namespace halfpixel::cpu
