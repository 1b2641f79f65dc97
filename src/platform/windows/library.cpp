#include "platform/library.hpp"

#include "platform/paths.hpp"
#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

std::string words_for(DWORD error) {
  wchar_t words[512] = {};
  FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, error, 0, words, std::size(words),
                 nullptr);
  std::string text = to_text(words);
  text.erase(text.find_last_not_of(" .\r\n") + 1);
  return text.empty() ? "error " + std::to_string(error) : text;
}

}  // namespace

// What it needs in turn is looked for beside it, and never in the current folder.
SharedLibrary::SharedLibrary(const std::filesystem::path& path, Symbols /*symbols*/) {
  const bool has_folder = path.has_parent_path();
  const std::wstring name = has_folder ? unlimited(path) : path.native();
  const DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (has_folder ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  handle_ = LoadLibraryExW(name.c_str(), nullptr, places);
  if (handle_ != nullptr) return;
  const std::string cause = words_for(GetLastError());
  failure_ = to_text(path) + ": " + cause;
}

void* SharedLibrary::symbol(const char* name) const {
  return handle_ != nullptr ? reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name)) : nullptr;
}

std::filesystem::path own_binary() {
  return filled_by([](wchar_t* to, DWORD size) { return GetModuleFileNameW(own_module(), to, size); });
}

}  // namespace halfpixel::platform
