// Supplies an operator that Halfpixel lacks: example::Threshold, y = x > level ? x : 0.
// Usage: custom_operator [MODEL], for a model that has such a node and takes four floats. Without one, it builds one.
#include <halfpixel/halfpixel.hpp>
#include <iostream>
#include <stdexcept>

namespace {

using halfpixel::DType, halfpixel::Tensor, halfpixel::Tensors, halfpixel::TensorSpec;

std::vector<TensorSpec> threshold_rule(std::span<const TensorSpec> inputs, const Tensors& attributes) {
  if (inputs.size() != 1 || inputs[0].dtype != DType::kFloat32) throw std::invalid_argument("takes one float32 input");
  if (attributes["level"].values<float>().size() != 1) throw std::invalid_argument("needs one float as its level");
  return {inputs[0]};
}

void threshold_kernel(std::span<const Tensor> inputs, const Tensors& attributes, std::span<Tensor> outputs) {
  const float level = attributes["level"].values<float>()[0];
  const std::span<const float> x = inputs[0].values<float>();
  const std::span<float> y = outputs[0].values<float>();
  for (size_t i = 0; i < x.size(); ++i) y[i] = x[i] > level ? x[i] : 0;
}

halfpixel::Model build(const halfpixel::CustomOperator& threshold) {
  halfpixel::GraphBuilder graph;
  const halfpixel::GraphValue x = graph.input("x", DType::kFloat32, {halfpixel::kUnknown});
  graph.output("y", graph.custom(threshold, {x}, {{"level", Tensor::from<float>({1}, {2.5F})}})[0]);
  return graph.build();
}

}  // namespace

int main(int argc, char** argv) try {
  const halfpixel::CustomOperator threshold = {"example::Threshold", threshold_rule, threshold_kernel};
  // As char8_t, which Windows too takes for UTF-8.
  const auto* path = reinterpret_cast<const char8_t*>(argv[1]);
  const halfpixel::Model model =
      argc > 1 ? halfpixel::Model::load(path, {.custom_operators = {threshold}}) : build(threshold);

  halfpixel::Session session(model);
  const Tensors outputs = session.run({{model.inputs().at(0).name, Tensor::from<float>({4}, {1, 2, 3, 4})}});
  for (const float y : outputs[0].values<float>()) std::cout << y << ' ';
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
