#include "platform/folders.hpp"

namespace halfpixel::platform {

namespace fs = std::filesystem;

void remove_siblings(const fs::path& kept) {
  std::error_code ignored;
  for (fs::directory_iterator other(kept.parent_path(), ignored); other != fs::directory_iterator();
       other.increment(ignored)) {
    if (other->path() != kept) fs::remove_all(other->path(), ignored);
  }
}

}  // namespace halfpixel::platform
