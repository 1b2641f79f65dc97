#include "platform/fronts/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/limits.h>
#include <sys/xattr.h>
#endif

#include <string>

namespace halfpixel::platform {
namespace {

namespace fs = std::filesystem;

void copy_access_list([[maybe_unused]] const fs::path& old, [[maybe_unused]] int descriptor) {
#ifdef __linux__
  constexpr const char* kAcl = "system.posix_acl_access";
  std::string acl(XATTR_SIZE_MAX, '\0');
  const ssize_t length = getxattr(old.c_str(), kAcl, acl.data(), acl.size());
  if (length > 0) {
    fsetxattr(descriptor, kAcl, acl.data(), length, 0);
  } else {
    fremovexattr(descriptor, kAcl);  // One that it took from its folder.
  }
#endif
}

// Each step may fail, on FAT or for want of privilege, and the file is then no more open than the old one.
void copy_permissions(const fs::path& old, const struct stat& status, int descriptor) {
  const bool has_group = fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                         fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;
  copy_access_list(old, descriptor);
  fchmod(descriptor, status.st_mode & (S_IRWXU | (has_group ? S_IRWXG : 0) | S_IRWXO));
}

}  // namespace

std::optional<FileId> file_id(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool is_standard_output(const fs::path& path) {
  struct stat output = {};
  return fstat(STDOUT_FILENO, &output) == 0 && !S_ISCHR(output.st_mode) &&
         file_id(path) == FileId(output.st_dev, output.st_ino);
}

std::FILE* open_standard_output() { return fdopen(dup(STDOUT_FILENO), "wb"); }

bool names_a_descriptor(const fs::path& link) {
  std::error_code ignored;
  return fs::equivalent(link.parent_path(), "/dev/fd", ignored);
}

std::FILE* create_successor(const fs::path& path, const fs::path& old) {
  struct stat status = {};
  const bool replaces = stat(old.c_str(), &status) == 0;
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  if (descriptor < 0) return nullptr;
  if (replaces) copy_permissions(old, status, descriptor);
  return fdopen(descriptor, "wb");
}

}  // namespace halfpixel::platform
