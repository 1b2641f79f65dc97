#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <string>

namespace halfpixel::platform {
namespace {

// Some systems refuse to move 2 GiB at once.
constexpr size_t kMaxTransfer = size_t{1} << 30U;

int number_of(intptr_t descriptor) { return static_cast<int>(descriptor); }

std::error_code last_failure() { return {errno, std::generic_category()}; }

int64_t nanoseconds(const timespec& time) {
  constexpr uint64_t kPerSecond = 1'000'000'000;
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kPerSecond + time.tv_nsec);
}

std::error_code write_all(int descriptor, std::initializer_list<std::span<const std::byte>> parts) {
  // Writing past this limit would end the process with a signal.
  rlimit most = {};
  rlim_t room = getrlimit(RLIMIT_FSIZE, &most) == 0 ? most.rlim_cur : RLIM_INFINITY;
  for (std::span<const std::byte> rest : parts) {
    if (rest.size() > room) return std::make_error_code(std::errc::file_too_large);
    room -= rest.size();
    while (!rest.empty()) {
      const ssize_t count = write(descriptor, rest.data(), std::min(rest.size(), kMaxTransfer));
      if (count < 0 && errno != EINTR) return last_failure();
      rest = rest.subspan(std::max<ssize_t>(count, 0));
    }
  }
  return {};
}

void set_modified_time(int descriptor, int64_t seconds) {
  const timespec times[] = {{0, UTIME_OMIT}, {static_cast<time_t>(seconds), 0}};
  futimens(descriptor, times);
}

}  // namespace

std::unique_ptr<File> File::open(const std::filesystem::path& path, std::error_code& failure) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    failure = last_failure();
    return nullptr;
  }
  auto file = std::make_unique<File>(descriptor);
  struct stat status = {};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) return file;
  failure = std::make_error_code(S_ISDIR(status.st_mode) ? std::errc::is_a_directory : std::errc::not_supported);
  return nullptr;
}

File::~File() { close(number_of(descriptor_)); }

FileVersion File::version() const {
  struct stat status = {};
  fstat(number_of(descriptor_), &status);
  FileVersion version = {static_cast<uint64_t>(status.st_dev), status.st_ino, static_cast<uint64_t>(status.st_size)};
#ifdef __APPLE__
  version.modified_ns = nanoseconds(status.st_mtimespec);
  version.changed_ns = nanoseconds(status.st_ctimespec);
#else
  version.modified_ns = nanoseconds(status.st_mtim);
  version.changed_ns = nanoseconds(status.st_ctim);
#endif
  return version;
}

bool File::read(uint64_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count =
        pread(number_of(descriptor_), to.data(), std::min(to.size(), kMaxTransfer), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    to = to.subspan(count);
    offset += count;
  }
  return true;
}

std::shared_ptr<std::byte> File::map(size_t bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE, number_of(descriptor_), 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [bytes](std::byte* pages) { munmap(pages, bytes); }};
}

void File::set_modified(int64_t seconds) const { set_modified_time(number_of(descriptor_), seconds); }

std::error_code write_whole(const std::filesystem::path& path, std::initializer_list<std::span<const std::byte>> parts,
                            std::optional<int64_t> modified_seconds) {
  std::error_code failure;
  std::filesystem::create_directories(path.parent_path(), failure);
  if (failure) return failure;
  const std::filesystem::path hidden = path.parent_path() / ("." + std::to_string(std::random_device()()) + ".part");
  const int descriptor = ::open(hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return last_failure();
  failure = write_all(descriptor, parts);
  if (modified_seconds) set_modified_time(descriptor, *modified_seconds);
  if (close(descriptor) != 0 && !failure) failure = last_failure();
  if (!failure) std::filesystem::rename(hidden, path, failure);
  if (failure) unlink(hidden.c_str());
  return failure;
}

}  // namespace halfpixel::platform
