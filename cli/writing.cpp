#include "writing.hpp"

#include <cerrno>
#include <cstdio>
#include <list>
#include <memory>
#include <random>
#include <system_error>

#include "messages.hpp"
#include "platform/fronts/output.hpp"
#include "platform/fronts/process.hpp"

namespace halfpixel::cli {
namespace {

namespace fs = std::filesystem;
using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Error unwritable(const NewFile& file, int cause = errno) {
  return invalid("{}: cannot be written ({})", printable(file.path.string()), std::generic_category().message(cause));
}

void write_and_close(std::FILE* opened, const NewFile& file) {
  Stream stream(opened, &std::fclose);
  if (!stream || std::fwrite(file.content.data(), 1, file.content.size(), stream.get()) != file.content.size() ||
      std::fclose(stream.release()) != 0) {
    throw unwritable(file);
  }
}

void write_stream(const NewFile& file) {
  if (!platform::is_standard_output(file.path)) return write_and_close(std::fopen(file.path.c_str(), "wb"), file);
  write_and_close(platform::open_standard_output(), file);
  print_to_standard_error();
}

// Where a chain of links ends, whether or not there is a file. Nothing if one of them stands for an open descriptor,
// as /dev/fd/3 does.
std::optional<fs::path> end_of_links(const NewFile& file) {
  constexpr int kMostLinks = 40;
  fs::path path = file.path;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(path, ignored); ++links) {
    if (links == kMostLinks) throw unwritable(file, ELOOP);
    if (platform::names_a_descriptor(path)) return std::nullopt;
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

std::string hidden_name() {
  std::random_device random;
  return fmt::format(".halfpixel-{:x}-{:x}", random(), random());
}

// A file under a hidden name, beside the one that it is to become.
class StagedFile {
 public:
  explicit StagedFile(const NewFile& file) : file_(file) {}
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { discard(); }

  void stage() {
    std::error_code failure;
    if (fs::is_directory(file_.path, failure)) throw unwritable(file_, EISDIR);
    const std::optional<fs::path> target = end_of_links(file_);
    if (!target) return;
    if (target->has_parent_path() && (fs::create_directories(target->parent_path(), failure), failure))
      throw unwritable(file_, failure.value());

    const fs::path hidden = target->parent_path() / hidden_name();
    std::FILE* stream = platform::create_successor(hidden, *target);
    if (stream == nullptr) throw unwritable(file_);
    hidden_ = hidden;
    write_and_close(stream, file_);
    const uintmax_t names = fs::hard_link_count(*target, failure);
    if (failure || names <= 1) rename_to_ = *target;
  }

  // Renaming would part a file from its other hard links, or from a descriptor, so such a one is written in place. Its
  // hidden copy has shown that there is room.
  void commit() {
    if (rename_to_.empty()) {
      discard();
      write_and_close(std::fopen(file_.path.c_str(), "wb"), file_);
    } else if (std::rename(hidden_.c_str(), rename_to_.c_str()) != 0) {
      throw unwritable(file_);
    }
    hidden_.clear();
  }

 private:
  void discard() const {
    if (!hidden_.empty()) std::remove(hidden_.c_str());
  }

  const NewFile& file_;
  fs::path hidden_;
  fs::path rename_to_;
};

void write_regular_files(std::span<const NewFile> files) {
  const platform::WaitingSignals signals;
  std::list<StagedFile> staged;
  for (const NewFile& file : files) {
    if (!is_stream(file.path)) staged.emplace_back(file).stage();
  }
  for (StagedFile& file : staged) file.commit();
}

}  // namespace

// A pipe may wait for its reader for ever, so signals do not wait for a stream.
void write_files(std::span<const NewFile> files) {
  write_regular_files(files);
  for (const NewFile& file : files) {
    if (is_stream(file.path)) write_stream(file);
  }
}

bool is_stream(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(path, absent) || platform::is_standard_output(path);
}

}  // namespace halfpixel::cli
