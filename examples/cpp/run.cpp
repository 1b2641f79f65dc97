// Runs a model on zeros, and prints each output's type, shape and first value.
// Usage: run MODEL
#include <halfpixel/halfpixel.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: run MODEL\n";
    return 2;
  }
  // As char8_t, which Windows too takes for UTF-8.
  const halfpixel::Model model = halfpixel::Model::load(reinterpret_cast<const char8_t*>(argv[1]));
  halfpixel::Session session(model, {.threads = 2});

  halfpixel::Tensors inputs;
  for (const halfpixel::ValueInfo& input : model.inputs()) {
    halfpixel::Shape shape = input.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == halfpixel::kUnknown) shape[axis] = axis == 0 ? 1 : 64;
    }
    // Tensor::view would use an array of your own, with no copy.
    inputs.push_back({input.name, halfpixel::Tensor(input.dtype, shape)});
  }

  for (const auto& [name, tensor] : session.run(inputs)) {
    std::cout << name << ": " << to_string(tensor.dtype()) << ' ' << to_string(tensor.shape());
    if (tensor.dtype() == halfpixel::DType::kFloat32 && tensor.size() > 0) {
      std::cout << ", first " << tensor.values<float>()[0];
    }
    std::cout << '\n';
  }
} catch (const halfpixel::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
