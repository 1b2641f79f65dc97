// Windows's own header, and what its callers share. Only the wide functions are called.
#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>
#include <system_error>

namespace halfpixel::platform {

struct CloseOwnedHandle {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, CloseOwnedHandle>;

// Others may still write, rename or delete the file, as on every other system. Null on failure.
OwnedHandle open_handle(const std::filesystem::path& path, DWORD access, DWORD disposition = OPEN_EXISTING);

// GetLastError() as the nearest error number, whose words are the same everywhere. Windows's own follow the code page.
std::error_code last_failure();

// The form that the system takes at any length. Its usual one ends at 260 characters.
std::wstring unlimited(const std::filesystem::path& path);

// Calls `fill(buffer, size)` with more room until the text fits. It returns the text's length, or at least `size` if
// that is too small, or 0 on failure.
template <class Fill>
std::wstring filled_by(const Fill& fill) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const DWORD length = fill(text.data(), static_cast<DWORD>(text.size()));
    if (length < text.size()) return text.substr(0, length);
    text.resize(2 * size_t{length});
  }
}

// The DLL or program that this code is linked into.
HMODULE own_module();

}  // namespace halfpixel::platform
