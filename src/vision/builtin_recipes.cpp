#include "vision/builtin_recipes.hpp"

namespace halfpixel {

std::span<const BuiltinRecipe> builtin_recipes() {
  static constexpr BuiltinRecipe kRecipes[] = {
#include "builtin_recipes.inc"
  };
  return kRecipes;
}

}  // namespace halfpixel
