#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/file.hpp"
#include "halfpixel/model.hpp"

namespace halfpixel {

inline constexpr std::string_view kGiveAllFiles =
    "load the model from its path, or give its other files too, with Model::from_files";

// A model's own file and those beside it, on disk or in memory. It keeps what it reads, under the names by which the
// same calls find it in memory. Errors do not name the file: the caller adds that.
class ModelFiles {
 public:
  ModelFiles() = default;
  // `cache` is LoadOptions::cache.
  explicit ModelFiles(const std::filesystem::path& path, std::filesystem::path cache = {});
  // Copies them. The first is the model's own.
  explicit ModelFiles(std::span<const ModelFile> files);

  bool is_on_disk() const { return !path_.empty(); }
  const FileBytes& own() const { return own_; }
  // Without its folder.
  std::string own_name() const;
  // What messages call another file.
  std::filesystem::path place(std::string_view name) const;

  // Other files are then looked for there, not beside the model.
  void look_in(const std::filesystem::path& folder) { path_ = folder / path_.filename(); }
  bool has(std::string_view name) const;
  // A file that the model names. On disk it must lie under the model's folder once links are followed or, if the model
  // is itself a link (as in a download cache), under the folder that really holds it.
  const FileBytes& named(std::string_view location);
  // The one file of all the weights, which the format calls `name`. On disk it may be `elsewhere`, and in memory it may
  // have any name if it is the only other file.
  const FileBytes& weights(std::string_view name, const std::filesystem::path& elsewhere = {});
  bool has_weights(std::string_view name) const { return has(name) || (!is_on_disk() && others_.size() == 1); }

  // Their whole content, which lasts as long as `copies` or, without that, the files. Empty for a built graph.
  std::vector<ModelFile> list(std::vector<FileBytes>* copies = nullptr) const;
  // See Model::outline.
  ModelFile outline() const { return {name_, own_.bytes()}; }
  // What has been read, once it has been imported. No other file will be opened.
  ModelFiles in_memory() &&;

 private:
  const FileBytes* find(std::string_view name) const;
  FileBytes open(const std::filesystem::path& path);

  std::filesystem::path path_;
  std::filesystem::path cache_;
  size_t opened_bytes_ = 0;
  size_t open_files_ = 0;
  std::string name_;
  FileBytes own_;
  std::map<std::string, FileBytes> others_;
  std::map<std::string, FileBytes> by_real_path_;
};

}  // namespace halfpixel
