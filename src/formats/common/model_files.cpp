#include "formats/common/model_files.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "platform/paths.hpp"

namespace halfpixel {
namespace {

namespace fs = std::filesystem;
using platform::to_path;
using platform::to_text;

bool is_inside(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::string key_of(const fs::path& name) { return to_text(name.lexically_normal()); }

Error not_given() { return invalid("was not given").remedy(kGiveAllFiles); }

fs::path confined_path(const fs::path& model_path, std::string_view location) {
  const auto outside = [] {
    return invalid("is not inside the model's folder").remedy("save the model again with its data beside it");
  };
  const fs::path relative = to_path(location).lexically_normal();
  if (relative.empty() || relative.has_root_path() || *relative.begin() == ".." ||
      location.find('\0') != std::string_view::npos) {
    throw outside();
  }
  std::error_code failure;
  const fs::path real_folder = platform::real_path(model_path, failure).parent_path();
  const fs::path folder = platform::real_path(model_path.parent_path() / ".", failure);
  const fs::path path = platform::real_path(folder / relative, failure);
  if (failure) throw invalid("cannot be read ({})", failure.message()).remedy("copy that file along with the model");
  if (!is_inside(path, folder) && !is_inside(path, real_folder)) throw outside();
  return path;
}

}  // namespace

ModelFiles::ModelFiles(const fs::path& path, fs::path cache)
    : path_(path), cache_(std::move(cache)), name_(to_text(path.filename())), own_(open(path)) {}

// A small model stays whole. A large one may have a file for each tensor, and a process has only so many descriptors.
FileBytes ModelFiles::open(const fs::path& path) {
  constexpr size_t kLargeModel = size_t{8} << 20U;
  constexpr size_t kLargeTensor = size_t{256} << 10U;
  constexpr size_t kMaxOpenFiles = 64;
  FileBytes file = FileBytes::read(path, {.whole_below = opened_bytes_ < kLargeModel ? kLargeModel : kLargeTensor,
                                          .keeps_open = open_files_ < kMaxOpenFiles,
                                          .cache = cache_});
  opened_bytes_ += file.bytes().size();
  open_files_ += file.bytes().size() >= kLargeTensor ? 1 : 0;
  return file;
}

ModelFiles::ModelFiles(std::span<const ModelFile> files) : name_(files[0].name), own_(FileBytes::copy(files[0].bytes)) {
  for (const auto& [name, bytes] : files.subspan(1)) {
    if (others_.emplace(key_of(to_path(name)), FileBytes::copy(bytes)).second) continue;
    throw invalid("two of its files are named {}", quote(name)).remedy("give each once");
  }
}

std::string ModelFiles::own_name() const { return to_text(to_path(name_).filename()); }

fs::path ModelFiles::place(std::string_view name) const { return path_.parent_path() / to_path(name); }

// Callers may name their files by whole paths.
const FileBytes* ModelFiles::find(std::string_view name) const {
  for (const fs::path& folder : {fs::path(), to_path(name_).parent_path()}) {
    if (const auto found = others_.find(key_of(folder / to_path(name))); found != others_.end()) return &found->second;
  }
  return nullptr;
}

bool ModelFiles::has(std::string_view name) const {
  return is_on_disk() ? is_file(place(to_text(to_path(name).filename()))) : find(name) != nullptr;
}

const FileBytes& ModelFiles::named(std::string_view location) {
  if (const FileBytes* known = find(location)) return *known;
  if (!is_on_disk()) throw not_given();
  const std::string path = to_text(confined_path(path_, location));
  if (!by_real_path_.contains(path)) by_real_path_.emplace(path, open(to_path(path)));
  return others_.emplace(key_of(to_path(location)), by_real_path_.at(path)).first->second;
}

const FileBytes& ModelFiles::weights(std::string_view name, const fs::path& elsewhere) {
  if (const FileBytes* known = find(name)) return *known;
  if (is_on_disk()) {
    return others_.emplace(key_of(to_path(name)), open(elsewhere.empty() ? place(name) : elsewhere)).first->second;
  }
  if (others_.size() != 1) throw not_given();
  return others_.begin()->second;
}

std::vector<ModelFile> ModelFiles::list(std::vector<FileBytes>* copies) const {
  if (own_.bytes().empty()) return {};
  const auto content = [&](const FileBytes& file) {
    return copies != nullptr ? copies->emplace_back(file.whole(false)).bytes() : file.whole(true).bytes();
  };
  std::vector<ModelFile> files = {{name_, content(own_)}};
  for (const auto& [name, file] : others_) files.push_back({name, content(file)});
  return files;
}

ModelFiles ModelFiles::in_memory() && {
  own_.save_manifest();
  for (const auto& [name, file] : others_) file.save_manifest();
  path_.clear();
  by_real_path_.clear();
  return std::move(*this);
}

}  // namespace halfpixel
