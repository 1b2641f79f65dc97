#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "halfpixel/export.hpp"
#include "halfpixel/model.hpp"
#include "halfpixel/session.hpp"

namespace halfpixel {

// With neither `against` nor `expected`, the chosen backends are compared with the reference.
struct VerifyOptions {
  SessionOptions session = {};
  LoadOptions load = {};
  std::filesystem::path against = {};  // Another model, such as this one's conversion or its quantised form.
  std::vector<Tensor> expected = {};   // Another runtime's outputs, in the model's order. A false one is not compared.
  std::optional<double> tolerance = {};  // The largest error that still agrees, in place of the default.
};

// An error is the largest difference over the largest expected magnitude. Between a model and its quantised form it is
// the ratio of their root mean squares. It is infinite if the shapes differ, or just one side is finite.
struct Divergence {
  enum class Cause {
    kLayer,         // The node differs even on equal inputs.
    kFusion,        // Its nodes are right one by one, but not together.
    kAccumulation,  // No node is wrong: small differences grew.
    kUnlocated,     // An output differs from the expected one. The node is the one that makes it.
  };
  std::string name;
  std::string op;
  double error = 0;
  Cause cause = Cause::kLayer;
  std::string explanation;  // A sentence. For a Resize it has the setting that would give the other answer.
};

struct OutputError {
  std::string name;
  double error = 0;
  bool agrees = true;
};

// A step's own error under relaxed precision, when it is given the reference's inputs.
struct LayerLoss {
  std::string name;
  std::string op;
  double error = 0;
};

struct Verification {
  std::optional<Divergence> first_divergence;
  std::vector<OutputError> outputs;
  size_t steps = 0;  // How many results were compared.
  // The steps that lose most by relaxed precision, the worst first: the ones to name in SessionOptions::keep_float32.
  std::vector<LayerLoss> largest_losses = {};

  bool agrees() const { return !first_divergence; }
};

// Runs a model on these inputs, and names the first layer where two answers part.
HALFPIXEL_API Verification verify(const std::filesystem::path& path, const Tensors& inputs,
                                  const VerifyOptions& options = {});
// `options.load` is not read.
HALFPIXEL_API Verification verify(const Model& model, const Tensors& inputs, const VerifyOptions& options = {});

}  // namespace halfpixel
