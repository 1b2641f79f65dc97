// Sophgo's TPUs, through the tpu-mlir compiler and the BMRuntime C API.
#include <algorithm>
#include <cstdlib>

#include "backends/sophgo/operators.hpp"
#include "backends/sophgo/runtime.hpp"
#include "offload/files.hpp"
#include "offload/partition_cache.hpp"
#include "platform/subprocess/host.hpp"
#include "platform/subprocess/process.hpp"

namespace halfpixel::sophgo {
namespace {

namespace fs = std::filesystem;

// Those that pass the conformance suite. The first is the default.
constexpr std::string_view kChips[] = {"bm1684x", "bm1688"};

constexpr std::string_view kCompileScript =
#include "compile_script.inc"
    ;

std::string chip_named(const std::string& device) {
  if (device.empty()) return std::string(kChips[0]);
  if (std::ranges::find(kChips, device) != std::end(kChips)) return device;
  throw invalid("there is no chip {}", quote(device)).remedy("choose bm1684x or bm1688");
}

// For the BM1688, the compiler's float16 log-softmax and error function are wrong.
DType arithmetic_of(const std::string& chip, Precision precision) {
  return precision == Precision::kRelaxed && chip == "bm1684x" ? DType::kFloat16 : DType::kFloat32;
}

// The simulator stands in wherever Sophgo's driver is not loaded.
Runtime find_runtime(const fs::path& sdk, const std::string& chip) {
  const char* named = std::getenv("HALFPIXEL_LIBSOPHON");
  if (named != nullptr && *named != '\0') return {fs::absolute(named), {}};
  if (std::error_code ignored; !kHostRunsSimulators || fs::exists("/dev/bmdev-ctl", ignored)) {
    return {"/opt/sophon/libsophon-current/lib", {}};
  }
  return {sdk / "tpu_mlir/lib", sdk / text("tpu_mlir/lib/libcmodel_{}.so", chip)};
}

class Sophgo final : public Vendor {
 public:
  explicit Sophgo(const AcceleratorOptions& options)
      : chip_(chip_named(options.device)),
        sdk_(options.sdk),
        runtime_(find_runtime(sdk_, chip_)),
        arithmetic_(arithmetic_of(chip_, options.session.precision)) {}

  std::string target() const override { return "sophgo-" + chip_; }
  std::string detail() const override {
    return runtime_.simulator.empty() ? text("{} through {}", chip_, runtime_.libraries.string())
                                      : text("{} simulator", chip_);
  }
  int opset() const override { return 17; }

  std::vector<std::string> declines(const Graph& graph) const override {
    return collect_declines(graph, [&](const Node& node) { check_node(graph, node, arithmetic_); });
  }
  Graph rewrite(Graph graph) const override { return sophgo::rewrite(graph); }

  // The list of pinned packages is the last file to be installed.
  std::string compiler_version() const override {
    require_file(sdk_ / "installed", kToInstall);
    return digest(read_whole(sdk_ / "installed").append(kCompileScript));
  }

  void require_runtime() const override { require_files(runtime_); }

  std::string compile(const OnnxPartition& partition, const fs::path& scratch) const override {
    write_whole(scratch / "partition.onnx", partition.onnx);
    write_whole(scratch / "compile.py", kCompileScript);
    try {
      run_tool({{sdk_ / "python/bin/python", "-I", "compile.py", sdk_ / "tpu_mlir", chip_,
                 arithmetic_ == DType::kFloat16 ? "F16" : "F32"},
                scratch});
    } catch (const Error& error) {
      throw error.within("Sophgo's compiler");
    }
    return read_whole(scratch / "partition.bmodel");
  }

  std::unique_ptr<DeviceProgram> load(const OnnxPartition& partition, std::string_view compiled) const override {
    return load_bmodel(runtime_, partition, compiled);
  }

 private:
  std::string chip_;
  fs::path sdk_;
  Runtime runtime_;
  DType arithmetic_;
};

}  // namespace
}  // namespace halfpixel::sophgo

std::unique_ptr<halfpixel::Accelerator> halfpixel::make_accelerator(const AcceleratorOptions& options) {
  return compile_ahead_with(std::make_unique<sophgo::Sophgo>(options), options);
}
