// Every backend, alone, takes just the cases that declines/NAME.txt does not list, and gives the reference's answers.
#include <gtest/gtest.h>
#if __has_include(<fnmatch.h>)
#include <fnmatch.h>
#endif

#include <fstream>

#include "backends/conformance/cases.hpp"
#include "backends/cpu/cpu.hpp"
#include "offload/plugin.hpp"
#include "support/backends.hpp"
#include "support/plugin_folder.hpp"

namespace halfpixel::test {
namespace {

struct Target {
  const char* backend;
  const char* device;
  Precision precision;
  double tolerance = 1e-5;  // For floats. Under relaxed precision, integers may be one off.
  bool is_slow = false;     // It gets small batches, and outside `make test-all` only a sample of the cases.

  const char* precision_name() const { return precision == Precision::kExact ? "exact" : "relaxed"; }
};

constexpr Target kTargets[] = {
    {"cpu", "best", Precision::kExact},
#ifdef __aarch64__
    {"armnn", "CpuAcc", Precision::kExact},
    {"armnn", "CpuAcc", Precision::kRelaxed},
#elif defined(__x86_64__)
    {"armnn", "CpuRef", Precision::kExact},
    {"armnn", "CpuRef", Precision::kRelaxed},
    {"hiai", "kirin9020", Precision::kExact},
    {"hiai", "kirin9020", Precision::kRelaxed, 1e-2},
    {"sophgo", "bm1684x", Precision::kExact, 1e-5, /*is_slow=*/true},
    {"sophgo", "bm1684x", Precision::kRelaxed, 1e-2, /*is_slow=*/true},
    {"sophgo", "bm1688", Precision::kExact, 1e-5, /*is_slow=*/true},
    {"qnn", "cpu", Precision::kExact},
    {"qnn", "cpu", Precision::kRelaxed},
    {"qnn", "htp", Precision::kExact},
    {"qnn", "htp", Precision::kRelaxed, 1e-2},
    {"vulkan", "0", Precision::kExact},
    {"vulkan", "0", Precision::kRelaxed, 1e-2},
#endif
};

struct Family {
  const char* name;
  std::vector<Case> (*cases)();
};

constexpr Family kFamilies[] = {{"resize", resize_cases},
                                {"product", product_cases},
                                {"pooling", pooling_cases},
                                {"elementwise", elementwise_cases},
                                {"movement", movement_cases}};

// Only plug-ins' files have wildcards, and only glibc's systems have plug-ins.
bool matches(const std::string& pattern, const std::string& name) {
#ifdef FNM_EXTMATCH
  return fnmatch(pattern.c_str(), name.c_str(), FNM_EXTMATCH) == 0;
#else
  return pattern == name;
#endif
}

// The file has a shell pattern a line, over DEVICE/PRECISION/FAMILY/CASE. A later line that starts with "!" takes
// cases back, and one that starts with "#" gives the reason.
class ExpectedDeclines {
 public:
  explicit ExpectedDeclines(std::string_view backend) {
    std::ifstream file(text("{}/tests/backends/conformance/declines/{}.txt", HALFPIXEL_SOURCE_DIR, backend));
    for (std::string line; std::getline(file, line);) {
      if (!line.empty() && line[0] != '#') patterns_.push_back(line);
    }
  }

  bool lists(const std::string& name) const {
    bool listed = false;
    for (const std::string& pattern : patterns_) {
      const bool takes_back = pattern[0] == '!';
      if (matches(pattern.substr(takes_back ? 1 : 0), name)) listed = !takes_back;
    }
    return listed;
  }

 private:
  std::vector<std::string> patterns_;
};

// Side by side in one graph, so that a slow compiler is called once.
struct Batch {
  Graph graph;
  std::vector<Tensor> inputs;

  explicit Batch(std::span<const Case> cases) {
    RandomGraph g(1);
    std::vector<ValueId> outputs;
    for (const Case& one : cases) {
      g.set_name(one.name);
      outputs.push_back(one.add_node(g));
    }
    inputs = g.inputs;
    graph = std::move(g).finish(outputs);
  }
};

class Conformance : public testing::TestWithParam<std::tuple<Target, Family>> {
 protected:
  void SetUp() override {
    if (tested.backend == std::string_view("cpu")) {
      tested_backend = make_cpu_backend(cpu::preferred_machine());
      return;
    }

    if (!is_plugin_built(tested.backend)) GTEST_SKIP() << "needs the plug-in of " << tested.backend;
    tested_backend =
        load_accelerator(tested.backend, "run `make test`", {tested.device, {.precision = tested.precision}});
  }

  std::vector<Case> check_declines(const std::vector<Case>& cases) const {
    const Graph graph = Batch(cases).graph;
    const std::vector<std::string> reasons = tested_backend->declines(graph);
    const ExpectedDeclines expected(tested.backend);
    std::vector<Case> taken;
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::string name =
          text("{}/{}/{}/{}", tested.device, tested.precision_name(), tested_family.name, cases[i].name);
      const std::string& reason = reasons[graph.values[graph.outputs[i]].producer];
      if (reason.empty() == expected.lists(name))
        ADD_FAILURE() << name << " is " << (reason.empty() ? "taken" : "declined: " + reason);
      if (reason.empty()) taken.push_back(cases[i]);
    }
    return taken;
  }

  // A batch that does not compile is halved, to name the case.
  void check_answers(std::span<const Case> cases) const {
    const Batch batch(cases);
    std::vector<Tensor> actual;
    try {
      WeightCache weights;
      actual = run_guarded(*tested_backend->compile(batch.graph, weights), batch.graph, batch.inputs, 1);
    } catch (const Error& error) {
      ADD_FAILURE() << cases.size() << " from " << cases[0].name << ": " << error.what();
      if (cases.size() > 1) check_answers(cases.first(cases.size() / 2));
      if (cases.size() > 1) check_answers(cases.subspan(cases.size() / 2));
      return;
    }
    const std::vector<Tensor> expected = run_reference(batch.graph, batch.inputs);
    const int steps = tested.precision == Precision::kExact ? 0 : 1;
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::string found = mismatch({actual[i]}, {expected[i]}, tested.tolerance, steps);
      if (!found.empty()) ADD_FAILURE() << cases[i].name << " differs: " << found;
    }
  }

  const Target tested = std::get<0>(GetParam());
  const Family tested_family = std::get<1>(GetParam());
  std::unique_ptr<Backend> tested_backend;
};

// Evenly spread.
std::vector<Case> sample_of(const std::vector<Case>& cases, size_t most) {
  const size_t count = std::min(most, cases.size());
  std::vector<Case> sample;
  sample.reserve(count);
  for (size_t i = 0; i < count; ++i) sample.push_back(cases[(2 * i + 1) * cases.size() / (2 * count)]);
  return sample;
}

TEST_P(Conformance, TakesWhatItShouldAndGivesTheReferencesAnswer) {
  std::vector<Case> taken = check_declines(tested_family.cases());
  if (const std::string reason = tested_backend->why_unavailable(); !reason.empty()) {
    GTEST_SKIP() << "only its declines were checked, since " << reason;
  }
  if (tested.is_slow && std::getenv("HALFPIXEL_TEST_SLOW") == nullptr) taken = sample_of(taken, 4);
  const size_t batch = tested.is_slow ? 12 : taken.size();
  for (size_t first = 0; first < taken.size(); first += batch) {
    check_answers(std::span(taken).subspan(first, std::min(batch, taken.size() - first)));
  }
}

std::string name_of(const testing::TestParamInfo<Conformance::ParamType>& test) {
  const auto& [target, family] = test.param;
  return text("{}_{}_{}_{}", target.backend, target.device, target.precision_name(), family.name);
}

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::Combine(testing::ValuesIn(kTargets), testing::ValuesIn(kFamilies)),
                         name_of);

}  // namespace
}  // namespace halfpixel::test
