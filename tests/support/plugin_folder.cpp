// The tests are not linked with the library, so its plug-ins are not beside them.
#include "support/plugin_folder.hpp"

#include <cstdlib>
#include <filesystem>

#include "core/text.hpp"
#include "support/environment.hpp"

namespace halfpixel::test {
namespace {

// As it is when the tests start.
const std::string kFolder = [] {
  if (const char* named = std::getenv("HALFPIXEL_PLUGINS")) return std::string(named);
  set_variable("HALFPIXEL_PLUGINS", HALFPIXEL_PLUGIN_DIR);
  return std::string(HALFPIXEL_PLUGIN_DIR);
}();

}  // namespace

bool is_plugin_built(std::string_view name) {
  return std::filesystem::exists(text("{}/libhalfpixel-{}.so", kFolder, name));
}

}  // namespace halfpixel::test

#ifdef __SANITIZE_ADDRESS__
// Drivers stay loaded. Mesa never frees its map of an AMD processor's caches, which would otherwise count as a leak.
extern "C" [[gnu::visibility("default")]] int dlclose(void* /*library*/) { return 0; }
#endif
