// Runs a model through the shared library, for a processor that has no Python here.
//
// Usage: run_model MODEL THREADS FOLDER
// Each line of its input is one of the model's inputs, as "NAME" RANK SIZE..., whose bytes are in FOLDER/input_N. It
// writes FOLDER/output_N, and prints a line for each, with tabs between the name, the type and the shape.
#include <fstream>
#include <halfpixel/halfpixel.hpp>
#include <iomanip>
#include <iostream>

namespace {

halfpixel::Tensors read_inputs(const halfpixel::Model& model, const std::string& folder) {
  halfpixel::Tensors inputs;
  std::string name;
  for (size_t rank = 0; std::cin >> std::quoted(name) >> rank;) {
    halfpixel::Shape shape = halfpixel::Shape::filled(rank, 0);
    for (int64_t& size : shape) std::cin >> size;
    halfpixel::Tensor tensor(std::ranges::find(model.inputs(), name, &halfpixel::ValueInfo::name)->dtype, shape);
    std::ifstream(folder + "/input_" + std::to_string(inputs.size()), std::ios::binary)
        .read(reinterpret_cast<char*>(tensor.data()), static_cast<std::streamsize>(tensor.byte_size()));
    inputs.push_back({name, tensor});
  }
  return inputs;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr << "usage: run_model MODEL THREADS FOLDER\n";
    return 2;
  }
  const std::string folder = argv[3];
  const halfpixel::Model model = halfpixel::Model::load(argv[1]);
  halfpixel::Session session(model, {.threads = std::stoi(argv[2])});
  int count = 0;
  for (const auto& [name, tensor] : session.run(read_inputs(model, folder))) {
    std::ofstream(folder + "/output_" + std::to_string(count++), std::ios::binary)
        .write(reinterpret_cast<const char*>(tensor.data()), static_cast<std::streamsize>(tensor.byte_size()));
    std::cout << name << '\t' << to_string(tensor.dtype()) << '\t' << to_string(tensor.shape()) << '\n';
  }
} catch (const halfpixel::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
