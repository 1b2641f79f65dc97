#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "halfpixel/export.hpp"
#include "halfpixel/model.hpp"
#include "halfpixel/session.hpp"

namespace halfpixel {

struct InspectOptions {
  std::map<std::string, Shape> shapes = {};  // By input name; the others keep the file's.
  SessionOptions session = {};
  LoadOptions load = {};
};

struct NodeInfo {
  std::string name;
  std::string op;                               // The same for every format.
  Shape shape;                                  // Of the first output. Images are channels-last.
  std::string backend;                          // Empty if none takes the node.
  std::map<std::string, std::string> declined;  // Each backend that was asked before, with its reason.
  int partition = 0;  // Nodes that one backend runs in one call share it. Partitions run in its order.
  // Its neighbours, as indices into the Inspection's lists.
  std::vector<size_t> from_nodes = {};
  std::vector<size_t> from_inputs = {};
  std::vector<size_t> to_outputs = {};
  // As a profile names it, and "reference" where the backend has none. It is "fused" if the node has no step of its
  // own, and empty while the shapes that decide it are unknown.
  std::string kernel = {};
};

// Something that a valid model needs and Halfpixel lacks.
struct Lack {
  std::string node;    // Empty if it concerns the model as a whole.
  std::string op;      // As the file spells it.
  std::string reason;  // Empty if the operator is not known at all.
};

struct Inspection {
  std::string format;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<NodeInfo> nodes;  // After constants are folded and layouts settled.
  std::vector<Lack> lacks;      // The model can run only if this is empty.
  size_t weight_bytes = 0;
  // Known only when the model can run and all its shapes are known.
  std::optional<int64_t> multiply_adds;
  std::optional<size_t> arena_bytes;
};

// Describes a model file, even one that cannot run.
HALFPIXEL_API Inspection inspect(const std::filesystem::path& path, const InspectOptions& options = {});
// `options.load` is not read.
HALFPIXEL_API Inspection inspect(const Model& model, const InspectOptions& options = {});

}  // namespace halfpixel
