// The tests are not linked with the library, so its plug-ins are not beside them.
#include "support/plugin_folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "core/text.hpp"
#include "support/environment.hpp"

namespace halfpixel::test {
namespace {

[[maybe_unused]] const bool kIsNamed = [] {
  if (std::getenv("HALFPIXEL_PLUGINS") == nullptr) set_variable("HALFPIXEL_PLUGINS", HALFPIXEL_PLUGIN_DIR);
  return true;
}();

}  // namespace

bool is_plugin_built(std::string_view name) {
  return std::filesystem::exists(text("{}/libhalfpixel-{}.so", HALFPIXEL_PLUGIN_DIR, name));
}

}  // namespace halfpixel::test
