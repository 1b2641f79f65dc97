#pragma once

#include <filesystem>

namespace halfpixel::platform {

// Removes, as far as it may, all else in the folder that holds `kept`. No link is followed.
void remove_siblings(const std::filesystem::path& kept);

}  // namespace halfpixel::platform
