#include <numeric>
#include <stdexcept>

#include "fuzz/targets.hpp"
#include "halfpixel/halfpixel.hpp"

namespace halfpixel::fuzz {
namespace {

// Its outputs are its 16 by 16 image, under shapes that decoders take.
Model echo(const Shape& input, const std::vector<Shape>& outputs) {
  GraphBuilder graph;
  const GraphValue image = graph.input("image", DType::kFloat32, input);
  for (size_t i = 0; i < outputs.size(); ++i) graph.output(std::string(1, "abcd"[i]), graph.reshape(image, outputs[i]));
  return graph.build();
}

const std::vector<Model>& models() {
  static const std::vector<Model> all = {
      echo({1, 3, 16, 16}, {{1, 768}}),
      echo({1, 3, 16, 16}, {{1, 6, 128}}),
      echo({1, 3, 16, 16}, {{1, 48, 4, 4}}),
      echo({1, 16, 16, 3}, {{1, 16, 16, 3}}),
      echo({1, 16, 16, 1}, {{1, 64, 4}, {1, 64, 4}}),
      echo({1, 3, kUnknown, kUnknown}, {{1, -1, 6}}),
  };
  return all;
}

void use(const Recipe& recipe, const Model& model) {
  std::array<uint8_t, size_t{20} * 12 * 3> pixels;
  std::iota(pixels.begin(), pixels.end(), uint8_t{0});
  const ImageView image{pixels.data(), 20, 12};
  const SessionOptions options{.threads = 1};
  if (recipe.task() == Task::kDetect) Detector(model, recipe, options).detect(image);
  if (recipe.task() == Task::kClassify) Classifier(model, recipe, options).classify(image);
  if (recipe.task() == Task::kSegment) Segmenter(model, recipe, options).segment(image);
}

}  // namespace

void try_recipe(std::string_view bytes) {
  std::optional<Recipe> recipe;
  try {
    recipe = Recipe::parse(bytes, "recipe");
    use(*recipe, models()[bytes.size() % models().size()]);
  } catch (const Error& error) {
    check_message(error);
    if (!recipe) return;
  }
  // Pickling relies on this.
  if (Recipe::parse(recipe->toml(), "copy").task() != recipe->task()) throw std::logic_error("its copy differs");
}

}  // namespace halfpixel::fuzz
