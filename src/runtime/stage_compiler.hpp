// Gives a stage a plan for each set of inputs.
//
// On a host, the stage is compiled once, as a template in which the sizes vary (see graph/size_program.hpp), and a new
// size only binds that. Lengths of 0 and 1 change what is worth doing, as when a language model goes from its prompt to
// single tokens, so each pattern of those has a template of its own. Accelerators compile for each size.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backend/host.hpp"
#include "offload/offload.hpp"
#include "passes/stages.hpp"

namespace halfpixel {

// One stage, ready to run on one list of backends and one set of inputs.
struct Plan {
  std::string backend_key;
  std::vector<Sized> inputs;  // With the elements of those that decide a shape.
  std::vector<TensorType> outputs;
  std::unique_ptr<Executable> executable;
  std::vector<Placement> placements = {};  // For the nodes of specialize_for(), unless a host has them all.
  size_t sized_bytes = 0;                  // Of the tensors that were computed from the sizes when it was bound.

  bool suits(std::span<const Tensor> given) const;
};

// Any number of threads may use one. Its lock guards only its lists, and is never held while anything is compiled.
class StageCompiler {
 public:
  StageCompiler(const Stage& stage, WeightCache& weights) : stage_(stage), weights_(weights) {}

  std::shared_ptr<const Plan> plan(const BackendList& backends, std::span<const Tensor> given);
  // The stage for these inputs alone, as backends are given it.
  Graph specialize_for(std::span<const Tensor> given) const;
  // How many times the stage has been compiled, as against bound.
  int64_t compilations() const { return compilations_; }

 private:
  using Example = std::vector<Sized>;

  struct Template {
    std::string key;  // The backend, and which lengths are 0 or 1.
    std::vector<Example> examples;
    uint64_t failures = 0;  // How many inputs in a row have had to be compiled alone.
    // Only one with no failures has these.
    std::shared_ptr<const SizeProgram> sizes = {};
    std::vector<Value> outputs = {};
    std::unique_ptr<PreparedGraph> prepared = {};
  };

  Example example_of(std::span<const Tensor> given) const;
  void make_room_for_a_plan();
  void compile_on_host(const Host& host, std::span<const Tensor> given, Plan& plan);
  std::shared_ptr<const Template> generalize(const Host& host, const std::string& key, std::vector<Example> examples);
  static bool bind(const Template& compiled, std::span<const Tensor> given, Plan& plan);

  const Stage& stage_;
  WeightCache& weights_;
  std::atomic<int64_t> compilations_ = 0;

  // The most recently used of each come last.
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;
  std::vector<std::shared_ptr<const Template>> templates_;
};

}  // namespace halfpixel
