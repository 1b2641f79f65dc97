// Which files a command may replace. Every file that the command line writes goes through here.
#pragma once

#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "arguments.hpp"
#include "platform/fronts/output.hpp"
#include "writing.hpp"

namespace halfpixel::cli {

// An input is never replaced. Any other file is if nothing would be lost, because it is empty or is Halfpixel's own,
// or else with --overwrite.
class Destinations {
 public:
  // The model, its parameters, the recipe and the labels are inputs.
  explicit Destinations(const Arguments& arguments);

  void add_input(const std::filesystem::path& path);
  // The files that hold the model's weights.
  void add_inputs(const Model& model, const std::filesystem::path& path);
  bool is_input(const std::filesystem::path& path) const;

  // Throws UsageError if writing there would lose a file.
  void check(const std::filesystem::path& path) const;
  // Writes none unless it may write all.
  void write(std::span<const NewFile> files) const;

 private:
  bool overwrite_;
  std::set<platform::FileId> inputs_;
};

}  // namespace halfpixel::cli
