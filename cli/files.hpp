#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace halfpixel::cli {

// Throws Error, without the path: the caller adds it.
std::string read_file(const std::filesystem::path& path);

// Files that appear together and whole, or not at all: each is written under a hidden name until commit().
class NewFiles {
 public:
  NewFiles() = default;
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  // Makes the folder if it is missing.
  void add(const std::filesystem::path& path, std::string_view content);
  void commit();

 private:
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> hidden_and_final_;
};

}  // namespace halfpixel::cli
