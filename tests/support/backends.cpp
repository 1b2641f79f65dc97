#include "support/backends.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/cpu.hpp"
#include "backends/reference/reference.hpp"
#include "core/elements.hpp"
#include "core/text.hpp"
#include "support/guarded_memory.hpp"

namespace halfpixel::test {
namespace {

Tensor guarded_tensor(const TensorType& type) {
  const std::shared_ptr<std::byte> memory = guarded_memory(type.byte_size());
  return Tensor::view(type.dtype, type.shape, memory.get(), memory);
}

std::string describe_steps(const Executable& executable) {
  std::string lines;
  for (const StepProfile& step : executable.steps()) lines += text("{} {} on {}\n", step.op, step.shape, step.kernel);
  return lines;
}

std::string left_to_reference(const Executable& executable, const std::vector<std::string>& names) {
  for (const StepProfile& step : executable.steps()) {
    const auto is_named = [&](const std::string& name) { return step.op.starts_with(name); };
    if (step.kernel.starts_with("reference") && std::ranges::any_of(names, is_named)) return step.op + " has no kernel";
  }
  return "";
}

}  // namespace

int seeds_to_run(int seeds) {
  const char* percent = std::getenv("HALFPIXEL_TEST_SEEDS_PERCENT");
  return percent == nullptr ? seeds : static_cast<int>(ceil_div(seeds * std::stoll(percent), 100));
}

std::vector<Tensor> run_guarded(const Executable& executable, const Graph& graph, const std::vector<Tensor>& inputs,
                                int threads) {
  std::vector<Tensor> copies;
  for (const Tensor& input : inputs)
    std::memcpy(copies.emplace_back(guarded_tensor(type_of(input))).data(), input.data(), input.byte_size());
  std::vector<Tensor> outputs;
  for (const ValueId id : graph.outputs) outputs.push_back(guarded_tensor(graph.type(id)));
  const std::shared_ptr<std::byte> arena = guarded_memory(executable.arena_bytes(threads) + kAlignment);
  ThreadPool pool(threads);
  executable.run({copies, outputs, arena.get(), pool, {}});
  return outputs;
}

std::vector<Tensor> run_reference(const Graph& graph, const std::vector<Tensor>& inputs) {
  WeightCache weights;
  return run_guarded(*make_reference_backend()->compile(graph, weights), graph, inputs, 1);
}

std::string mismatch(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, double tolerance,
                     int steps) {
  if (actual.size() != expected.size()) return "the number of outputs differs";
  for (size_t output = 0; output < expected.size(); ++output) {
    if (type_of(actual[output]) != type_of(expected[output]))
      return text("output {} has shape {}", output, actual[output].shape());
    const Tensor got = actual[output].cast(DType::kFloat64);
    const Tensor wanted = expected[output].cast(DType::kFloat64);
    const double* a = got.values<double>().data();
    const double* e = wanted.values<double>().data();
    const size_t size = wanted.size();
    // A lone result may be a sum that nearly cancels, so operands of about 1 set a floor.
    double largest = size < 16 ? 0.5 : 0.05;
    for (size_t i = 0; i < size; ++i)
      largest = std::isfinite(e[i]) && std::abs(e[i]) > largest ? std::abs(e[i]) : largest;
    const double bound = is_float(expected[output].dtype()) ? tolerance * largest : steps;
    for (size_t i = 0; i < size; ++i) {
      if (a[i] == e[i] || std::abs(a[i] - e[i]) <= bound || (std::isnan(a[i]) && std::isnan(e[i]))) continue;
      return text("element {} of output {} is {}, not {}", i, output, a[i], e[i]);
    }
    // Float64 lacks their low bits.
    const bool is_long = is_integer(expected[output].dtype()) && size_of(expected[output].dtype()) == 8;
    if (is_long && steps == 0 &&
        !std::ranges::equal(std::span(actual[output].data(), size * 8), std::span(expected[output].data(), size * 8)))
      return text("output {} differs in its low bits", output);
  }
  return "";
}

void expect_cpu_matches_reference(const Property& property,
                                  const std::function<std::vector<ValueId>(RandomGraph&)>& make) {
  bool used_kernel = false;
  // A share of the seeds may miss a rare kernel, and then more are run.
  for (int seed = 0; seed < (used_kernel ? seeds_to_run(property.seeds) : property.seeds); ++seed) {
    RandomGraph random(seed);
    std::vector<ValueId> outputs = make(random);
    const std::vector<Tensor> inputs = random.inputs;
    const int64_t cache_bytes = int64_t{1} << random.between(12, 20);
    const auto threads = static_cast<int>(random.between(1, 3));
    const Graph graph = std::move(random).finish(outputs);
    const std::vector<Tensor> expected = run_reference(graph, inputs);
    WeightCache weights;
    for (cpu::Machine machine : cpu::available_machines()) {
      machine.cache_bytes = cache_bytes;
      if (property.hides_float16) machine.half_kernels = nullptr;
      const std::unique_ptr<Executable> executable =
          make_cpu_backend(machine, {property.precision})->compile(graph, weights);
      used_kernel |= describe_steps(*executable).find(property.kernel) != std::string::npos;
      const std::vector<Tensor> actual = run_guarded(*executable, graph, inputs, threads);
      std::string fault = mismatch(actual, expected, property.tolerance);
      if (fault.empty()) fault = left_to_reference(*executable, property.have_kernels);
      // Threads divide a step by their pace, so no bit may depend on where they divide it.
      if (fault.empty() && threads > 1) fault = test::mismatch(actual, run_guarded(*executable, graph, inputs, 1), 0);
      ASSERT_EQ(fault, "") << text("seed {}, {}, {} threads\n", seed, machine.name, threads) << dump(graph)
                           << describe_steps(*executable);
    }
  }
  EXPECT_TRUE(used_kernel) << "no step ran on " << property.kernel;
}

}  // namespace halfpixel::test
