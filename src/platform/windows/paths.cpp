#include "platform/paths.hpp"

#include "platform/windows/win32.hpp"

namespace halfpixel::platform {

// No text has more UTF-16 units than bytes.
std::filesystem::path to_path(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto length = static_cast<int>(text.size());
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the length.
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), length, wide.data(), length));
  return wide;
}

// A UTF-16 unit takes at most three bytes.
std::string to_text(const std::filesystem::path& path) {
  const auto length = static_cast<int>(path.native().size());
  std::string text(3 * path.native().size(), '\0');
  text.resize(WideCharToMultiByte(CP_UTF8, 0, path.c_str(), length, text.data(), 3 * length, nullptr, nullptr));
  return text;
}

std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& failure) {
  const OwnedHandle file = open_handle(path, 0);
  failure = file ? std::error_code() : last_failure();
  if (failure) return {};
  std::wstring real =
      filled_by([&](wchar_t* to, DWORD size) { return GetFinalPathNameByHandleW(file.get(), to, size, 0); });
  if (real.empty()) real = unlimited(path);  // Some RAM disks' drivers cannot say.
  // Without the prefix, which std::filesystem does not understand.
  if (real.starts_with(LR"(\\?\UNC\)")) return L'\\' + real.substr(7);
  return real.starts_with(LR"(\\?\)") ? real.substr(4) : real;
}

std::filesystem::path path_in_environment(const char* variable) {
  const std::filesystem::path name = to_path(variable);
  return filled_by([&](wchar_t* to, DWORD size) { return GetEnvironmentVariableW(name.c_str(), to, size); });
}

}  // namespace halfpixel::platform
