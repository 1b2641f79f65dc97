#include "offload/files.hpp"

#include "core/error.hpp"
#include "core/file.hpp"
#include "platform/file.hpp"
#include "platform/library.hpp"
#include "platform/paths.hpp"

namespace halfpixel {

std::string read_whole(const std::filesystem::path& path) {
  try {
    const FileBytes file = FileBytes::read(path);
    return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
  } catch (const Error& error) {
    throw error.within(platform::to_text(path));
  }
}

void write_whole(const std::filesystem::path& path, std::string_view content) {
  const std::error_code failure = platform::write_whole(path, {std::as_bytes(std::span(content))});
  if (failure) throw invalid("cannot write it: {}", failure.message()).within(platform::to_text(path));
}

void require_file(const std::filesystem::path& path, std::string_view remedy) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw unsupported("{} is missing", platform::to_text(path)).remedy(remedy);
  }
}

std::filesystem::path beside_plugin(std::string_view name) { return platform::own_binary().replace_filename(name); }

}  // namespace halfpixel
