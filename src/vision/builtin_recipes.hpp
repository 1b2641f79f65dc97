#pragma once

#include <span>
#include <string_view>

namespace halfpixel {

struct BuiltinRecipe {
  std::string_view name;
  std::string_view toml;
};

// The files of src/vision/recipes, by name.
std::span<const BuiltinRecipe> builtin_recipes();

}  // namespace halfpixel
