// Runs parts of a graph in turn, each compiled by itself. What passes between them lies in the arena.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backend/backend.hpp"

namespace halfpixel {

// The whole graph's values that a part takes and gives.
struct PartWiring {
  ValueIds inputs;
  ValueIds outputs;
};

// Where each part's tensors are during a run. It is the same for every size.
class PipelineWiring {
 public:
  PipelineWiring(const Graph& graph, std::span<const PartWiring> parts);

 private:
  friend class Pipeline;

  struct Place {
    enum class Kind { kInput, kOutput, kPassing };

    Kind kind;
    size_t index;
  };
  // A value that one part makes for others, or that none makes.
  struct Passing {
    Value value;
    int64_t first_part = 0;
    int64_t last_part = 0;
  };
  struct Part {
    std::vector<Place> tensors;  // The inputs, and then the outputs.
    size_t input_count;
  };

  std::vector<Part> parts_;
  std::vector<Passing> passing_;
  std::vector<Place> outputs_;
  size_t most_tensors_ = 0;
};

// `values` are for the graph's size program, if it has one.
std::unique_ptr<Executable> make_pipeline(std::shared_ptr<const PipelineWiring> wiring,
                                          std::vector<std::shared_ptr<const Executable>> parts,
                                          std::shared_ptr<const SlotValues> values = nullptr);

}  // namespace halfpixel
