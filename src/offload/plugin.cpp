#include "offload/plugin.hpp"

#include <filesystem>

#include "platform/library.hpp"
#include "platform/paths.hpp"

namespace halfpixel {
namespace {

std::filesystem::path folder_named_by(const char* variable, const std::filesystem::path& otherwise) {
  const std::filesystem::path named = platform::path_in_environment(variable);
  return std::filesystem::absolute(named.empty() ? otherwise : named).lexically_normal();
}

std::filesystem::path library_folder() { return platform::own_binary().parent_path(); }

}  // namespace

std::unique_ptr<Accelerator> load_accelerator(std::string_view name, std::string_view remedy,
                                              AcceleratorOptions options) {
  const std::filesystem::path path =
      folder_named_by("HALFPIXEL_PLUGINS", library_folder()) / text("libhalfpixel-{}{}", name, HALFPIXEL_PLUGIN_SUFFIX);
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    throw unsupported("its plug-in, {}, is missing", platform::to_text(path)).remedy(remedy);
  }
  const platform::SharedLibrary library(path);
  if (!library.failure().empty()) throw unsupported("its plug-in does not load: {}", library.failure()).remedy(remedy);
  const auto* entry = static_cast<const PluginEntry*>(library.symbol("halfpixel_plugin"));
  if (entry == nullptr || std::string_view(entry->build) != HALFPIXEL_BUILD) {
    throw unsupported("{} is not from this build of Halfpixel", platform::to_text(path))
        .remedy("build both again with `make`");
  }
  entry->use_globals(globals());
  options.sdk = folder_named_by("HALFPIXEL_SDKS", library_folder() / "../../sdks") / name;
  return entry->make(options);
}

}  // namespace halfpixel
