// Runs a model once to warm up, and once between the marks that trace.c looks for.
//
//   driver run|profile exact|relaxed MODEL [NAME SHAPE]...
//
// It reads the bytes of each input from input.N in the working folder. `run` writes those of each output to output.N,
// and prints their types. `profile` prints the steps.
//
// Halfpixel's profiler times its steps with the steady clock, which this program replaces. Each reading splits the
// trace, and gives the next number in the file `clock`, if there is one. So a first pass finds what runs between any
// two readings, and in a second, whose clock counts the cost of that, the profiler adds up the cost of each step.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "halfpixel/session.hpp"
#include "marks.h"

namespace {

using namespace halfpixel;

std::vector<int64_t> readings;
size_t next_reading = 0;

std::vector<int64_t> numbers_in(std::istream&& text) {
  std::vector<int64_t> numbers;
  for (int64_t number = 0; text >> number;) numbers.push_back(number);
  return numbers;
}

Tensor read_input(const Model& model, int index, std::string_view name, const char* dimensions) {
  const std::vector<int64_t> shape = numbers_in(std::istringstream(dimensions));
  for (const ValueInfo& input : model.inputs()) {
    if (input.name != name) continue;
    Tensor tensor(input.dtype, Shape(shape));
    std::ifstream file("input." + std::to_string(index));
    file.exceptions(std::ios::failbit);
    file.read(reinterpret_cast<char*>(tensor.data()), std::streamsize(tensor.byte_size()));
    return tensor;
  }
  throw std::invalid_argument("the model has no input " + std::string(name));
}

void run(Session& session, const Tensors& inputs) {
  Tensors outputs;
  session.run_into(inputs, outputs);
  getpgid(kBeginTrace);
  session.run_into(inputs, outputs);
  getpgid(kEndTrace);
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::ofstream file("output." + std::to_string(i));
    file.write(reinterpret_cast<const char*>(outputs[i].data()), std::streamsize(outputs[i].byte_size()));
    std::puts(std::string(to_string(outputs[i].dtype())).c_str());
  }
}

void profile(Session& session, const Tensors& inputs) {
  session.prepare(inputs);
  readings = numbers_in(std::ifstream("clock"));
  next_reading = 0;
  getpgid(kBeginTrace);
  const std::vector<StepProfile> steps = session.profile(inputs, 1);
  getpgid(kEndTrace);
  for (const StepProfile& step : steps) {
    std::printf("%s\t%s\t%s\t%ld\t%.0f\n", step.op.c_str(), step.kernel.c_str(), to_string(step.shape).c_str(),
                step.multiply_adds, step.median_ms * 1e6);
  }
}

}  // namespace

std::chrono::steady_clock::time_point std::chrono::steady_clock::now() noexcept {
  getpgid(kSplitTrace);
  return time_point(nanoseconds(next_reading < readings.size() ? readings[next_reading++] : 0));
}

int main(int argc, char** argv) try {
  if (argc < 4 || argc % 2 != 0)
    throw std::invalid_argument("usage: driver run|profile exact|relaxed MODEL [NAME SHAPE]...");
  const Model model = Model::load(argv[3]);
  Tensors inputs;
  for (int i = 4; i < argc; i += 2) inputs.push_back({argv[i], read_input(model, (i - 4) / 2, argv[i], argv[i + 1])});
  const Precision precision = std::string_view(argv[2]) == "exact" ? Precision::kExact : Precision::kRelaxed;
  Session session(model, {.precision = precision, .threads = 1});
  if (std::string_view(argv[1]) == "profile") {
    profile(session, inputs);
  } else {
    run(session, inputs);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
