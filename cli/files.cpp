#include "files.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "messages.hpp"

namespace halfpixel::cli {
namespace {

namespace fs = std::filesystem;
using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

constexpr uintmax_t kMaxFileBytes = uintmax_t{4} << 30;

constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
// Any thread may be the one to take it, so blocking it would not do.
std::atomic<int> waiting_signal = 0;

std::error_code last_error() { return {errno, std::generic_category()}; }

Error unreadable(const std::error_code& cause) {
  return invalid("cannot be read ({})", cause.message()).remedy("check the path, and that it names a readable file");
}

Error unwritable(const fs::path& path, const std::error_code& cause) {
  return invalid("{}: cannot be written ({})", printable(path.string()), cause.message());
}

}  // namespace

std::string read_file(const fs::path& path) {
  std::error_code failure;
  const uintmax_t size = fs::file_size(path, failure);
  if (failure) throw unreadable(failure);
  if (size == 0) throw invalid("is empty");
  if (size > kMaxFileBytes) throw Error(ErrorKind::kOverLimit, "is larger than an input's limit of 4 GiB");
  const Stream stream(std::fopen(path.c_str(), "rb"), &std::fclose);
  if (!stream) throw unreadable(last_error());
  std::string bytes(size, '\0');
  if (std::fread(bytes.data(), 1, size, stream.get()) != size) throw unreadable(make_error_code(std::errc::io_error));
  return bytes;
}

class NewFiles::WaitingSignals {
 public:
  WaitingSignals() {
    struct sigaction wait = {};
    wait.sa_handler = [](int signal) { waiting_signal = signal; };
    wait.sa_flags = SA_RESTART;
    for (size_t i = 0; i < usual_.size(); ++i) sigaction(kEndingSignals[i], &wait, &usual_[i]);
  }
  WaitingSignals(const WaitingSignals&) = delete;
  WaitingSignals& operator=(const WaitingSignals&) = delete;
  ~WaitingSignals() {
    for (size_t i = 0; i < usual_.size(); ++i) sigaction(kEndingSignals[i], &usual_[i], nullptr);
    if (const int signal = waiting_signal.exchange(0)) std::raise(signal);
  }

 private:
  std::array<struct sigaction, kEndingSignals.size()> usual_{};
};

NewFiles::NewFiles() = default;

NewFiles::~NewFiles() {
  std::error_code ignored;
  for (const auto& [hidden, path] : hidden_and_final_) fs::remove(hidden, ignored);
}

void NewFiles::add(const fs::path& path, std::string_view content) {
  std::error_code failure;
  if (fs::is_directory(path, failure)) throw unwritable(path, make_error_code(std::errc::is_a_directory));
  if (path.has_parent_path() && (fs::create_directories(path.parent_path(), failure), failure)) {
    throw unwritable(path, failure);
  }
  if (!signals_) signals_ = std::make_unique<WaitingSignals>();
  const fs::path hidden = path.parent_path() / fmt::format(".halfpixel-{}-{}", getpid(), hidden_and_final_.size());
  Stream stream(std::fopen(hidden.c_str(), "wb"), &std::fclose);
  if (!stream) throw unwritable(path, last_error());
  hidden_and_final_.emplace_back(hidden, path);
  if (std::fwrite(content.data(), 1, content.size(), stream.get()) != content.size() ||
      std::fclose(stream.release()) != 0) {
    throw unwritable(path, last_error());
  }
}

void NewFiles::commit() {
  for (const auto& [hidden, path] : hidden_and_final_) {
    if (std::rename(hidden.c_str(), path.c_str()) != 0) throw unwritable(path, last_error());
  }
  hidden_and_final_.clear();
  signals_.reset();
}

}  // namespace halfpixel::cli
