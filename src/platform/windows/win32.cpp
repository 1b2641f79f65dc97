#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

std::errc nearest_to(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME: return std::errc::no_such_file_or_directory;
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME: return std::errc::invalid_argument;
    case ERROR_ACCESS_DENIED:
    case ERROR_WRITE_PROTECT: return std::errc::permission_denied;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return std::errc::device_or_resource_busy;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return std::errc::file_exists;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return std::errc::no_space_on_device;
    case ERROR_FILENAME_EXCED_RANGE: return std::errc::filename_too_long;
    case ERROR_TOO_MANY_OPEN_FILES: return std::errc::too_many_files_open;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY: return std::errc::not_enough_memory;
    default: return std::errc::io_error;
  }
}

}  // namespace

// Without backup semantics, no folder could be opened.
OwnedHandle open_handle(const std::filesystem::path& path, DWORD access, DWORD disposition) {
  constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const std::wstring name = unlimited(path);
  HANDLE handle = CreateFileW(name.c_str(), access, kShared, nullptr, disposition, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return OwnedHandle(handle != INVALID_HANDLE_VALUE ? handle : nullptr);
}

std::error_code last_failure() { return std::make_error_code(nearest_to(GetLastError())); }

// The prefix turns off all parsing, so the path must first be made absolute and normal.
std::wstring unlimited(const std::filesystem::path& path) {
  std::wstring full =
      filled_by([&](wchar_t* to, DWORD size) { return GetFullPathNameW(path.c_str(), size, to, nullptr); });
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

HMODULE own_module() {
  static constexpr wchar_t kInside = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, &kInside,
                     &module);
  return module;
}

}  // namespace halfpixel::platform
