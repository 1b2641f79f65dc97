// MinGW's std::filesystem stops at 260 characters, and takes a junction for a folder.
#include "platform/folders.hpp"

#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

void remove_inside(const std::wstring& folder, std::wstring_view kept = {}) {
  WIN32_FIND_DATAW entry = {};
  HANDLE search = FindFirstFileW((folder + L"\\*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return;
  do {
    const std::wstring_view name = entry.cFileName;
    if (name == L"." || name == L".." || name == kept) continue;
    const std::wstring path = folder + L'\\' + entry.cFileName;
    if ((entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0) {
      DeleteFileW(path.c_str());
      continue;
    }
    if ((entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) remove_inside(path);
    RemoveDirectoryW(path.c_str());
  } while (FindNextFileW(search, &entry) != 0);
  FindClose(search);
}

}  // namespace

void remove_siblings(const std::filesystem::path& kept) {
  const std::wstring folder = unlimited(kept.parent_path());
  if (!folder.empty()) remove_inside(folder, kept.filename().native());
}

}  // namespace halfpixel::platform
