#include "platform/file.hpp"

#include <algorithm>
#include <random>

#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

namespace fs = std::filesystem;

// Network drives refuse much larger transfers.
constexpr size_t kMaxTransfer = size_t{16} << 20U;

// Windows counts ticks of 100 ns from 1601.
constexpr int64_t kTicksPerSecond = 10'000'000;
constexpr int64_t kTicksTo1970 = 11'644'473'600 * kTicksPerSecond;

int64_t nanoseconds(LARGE_INTEGER ticks) {
  return static_cast<int64_t>((static_cast<uint64_t>(ticks.QuadPart) - kTicksTo1970) * 100);
}

uint64_t joined(DWORD high, DWORD low) { return uint64_t{high} << 32U | low; }

HANDLE handle_of(intptr_t descriptor) {
  return reinterpret_cast<HANDLE>(descriptor);  // NOLINT(performance-no-int-to-ptr)
}

DWORD next_transfer(size_t left) { return static_cast<DWORD>(std::min(left, kMaxTransfer)); }

void set_modified_time(HANDLE file, int64_t seconds) {
  const int64_t ticks = kTicksTo1970 + seconds * kTicksPerSecond;
  const FILETIME time = {static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32)};
  SetFileTime(file, nullptr, nullptr, &time);
}

std::error_code write_all(HANDLE file, std::initializer_list<std::span<const std::byte>> parts) {
  for (std::span<const std::byte> rest : parts) {
    while (!rest.empty()) {
      DWORD count = 0;
      if (WriteFile(file, rest.data(), next_transfer(rest.size()), &count, nullptr) == 0) return last_failure();
      rest = rest.subspan(count);
    }
  }
  return {};
}

// std::filesystem's own stops at 260 characters.
std::error_code make_folders(const fs::path& folder) {
  const std::wstring name = unlimited(folder);
  if (GetFileAttributesW(name.c_str()) != INVALID_FILE_ATTRIBUTES) return {};
  if (folder.has_parent_path() && folder.has_relative_path()) {
    if (const std::error_code failure = make_folders(folder.parent_path())) return failure;
  }
  const bool is_there = CreateDirectoryW(name.c_str(), nullptr) != 0 || GetLastError() == ERROR_ALREADY_EXISTS;
  return is_there ? std::error_code() : last_failure();
}

}  // namespace

std::unique_ptr<File> File::open(const fs::path& path, std::error_code& failure) {
  OwnedHandle handle = open_handle(path, GENERIC_READ);
  if (!handle) {
    failure = last_failure();
    return nullptr;
  }
  // A device, such as NUL or CON, has a name in every folder.
  BY_HANDLE_FILE_INFORMATION facts = {};
  const bool is_on_disk =
      GetFileType(handle.get()) == FILE_TYPE_DISK && GetFileInformationByHandle(handle.get(), &facts) != 0;
  const bool is_folder = (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  if (is_on_disk && !is_folder) return std::make_unique<File>(reinterpret_cast<intptr_t>(handle.release()));
  failure = std::make_error_code(is_folder ? std::errc::is_a_directory : std::errc::invalid_argument);
  return nullptr;
}

File::~File() { CloseHandle(handle_of(descriptor_)); }

FileVersion File::version() const {
  BY_HANDLE_FILE_INFORMATION facts = {};
  FILE_BASIC_INFO times = {};
  GetFileInformationByHandle(handle_of(descriptor_), &facts);
  GetFileInformationByHandleEx(handle_of(descriptor_), FileBasicInfo, &times, sizeof times);
  if (times.ChangeTime.QuadPart == 0) times.ChangeTime = times.LastWriteTime;  // FAT keeps only the one.
  return {.device = facts.dwVolumeSerialNumber,
          .inode = joined(facts.nFileIndexHigh, facts.nFileIndexLow),
          .size = joined(facts.nFileSizeHigh, facts.nFileSizeLow),
          .modified_ns = nanoseconds(times.LastWriteTime),
          .changed_ns = nanoseconds(times.ChangeTime)};
}

bool File::read(uint64_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    OVERLAPPED position = {};
    position.Offset = static_cast<DWORD>(offset);
    position.OffsetHigh = static_cast<DWORD>(offset >> 32U);
    DWORD count = 0;
    const BOOL is_read = ReadFile(handle_of(descriptor_), to.data(), next_transfer(to.size()), &count, &position);
    if (is_read == 0 || count == 0) return false;
    to = to.subspan(count);
    offset += count;
  }
  return true;
}

// The view keeps the mapping and the file open.
std::shared_ptr<std::byte> File::map(size_t bytes) const {
  const OwnedHandle mapping(CreateFileMappingW(handle_of(descriptor_), nullptr, PAGE_WRITECOPY, 0, 0, nullptr));
  void* start = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_COPY, 0, 0, bytes) : nullptr;
  if (start == nullptr) return nullptr;
  return {static_cast<std::byte*>(start), [](std::byte* view) { UnmapViewOfFile(view); }};
}

void File::set_modified(int64_t seconds) const {
  constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  HANDLE writable = ReOpenFile(handle_of(descriptor_), FILE_WRITE_ATTRIBUTES, kShared, 0);
  if (writable != INVALID_HANDLE_VALUE) set_modified_time(OwnedHandle(writable).get(), seconds);
}

std::error_code write_whole(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts,
                            std::optional<int64_t> modified_seconds) {
  if (const std::error_code failure = make_folders(path.parent_path())) return failure;
  const std::wstring hidden =
      unlimited(path.parent_path() / (L"." + std::to_wstring(std::random_device()()) + L".part"));
  const std::wstring target = unlimited(path);
  OwnedHandle file = open_handle(hidden, GENERIC_WRITE, CREATE_NEW);
  if (!file) return last_failure();
  std::error_code failure = write_all(file.get(), parts);
  if (modified_seconds) set_modified_time(file.get(), *modified_seconds);
  file.reset();
  if (!failure && MoveFileExW(hidden.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING) == 0) failure = last_failure();
  if (failure) DeleteFileW(hidden.c_str());
  return failure;
}

}  // namespace halfpixel::platform
