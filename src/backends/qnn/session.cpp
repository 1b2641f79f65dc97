#include "backends/qnn/session.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "platform/library.hpp"

namespace halfpixel::qnn {
namespace {

constexpr ort::Text kProvider = "QNNExecutionProvider";

std::mutex& one_at_a_time() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

// QNN's reason for a failure often reaches only the log.
std::string& first_logged_error() {
  thread_local std::string message;
  return message;
}

// QNN may log from threads of its own.
struct Warnings {
  std::mutex mutex;
  std::set<std::string> seen;
  std::vector<std::string> fresh;
};

Warnings& warnings() {
  static auto* const kept = new Warnings;
  return *kept;
}

void keep_message(void* /*user*/, int severity, ort::Text /*category*/, ort::Text /*id*/, ort::Text /*location*/,
                  ort::Text message) {
  if (severity >= ort::kLogErrors && first_logged_error().empty()) first_logged_error() = message;
  const std::string_view whole = message;
  const std::string line(whole.substr(0, whole.find('\n')));
  // The plug-in says these of every session on Linux, and of every one on the CPU library.
  if (line.starts_with("File mapped weights") || line.ends_with("platform info for HTP backend.")) return;
  const std::scoped_lock lock(warnings().mutex);
  if (warnings().seen.insert(line).second) warnings().fresh.push_back(line);
}

// Without one, the HTP's clocks follow the load, and a short run ends before they have risen.
ort::Text performance_mode() {
  const char* given = std::getenv("HALFPIXEL_QNN_PERFORMANCE");
  return given != nullptr && *given != '\0' ? given : "sustained_high_performance";
}

// QNN is given only these two types.
int onnx_type(DType dtype) { return dtype == DType::kFloat32 ? ort::kFloat32Elements : ort::kUint8Elements; }

}  // namespace

// Our own copy of ONNX Runtime, with the plug-in registered. It is opened by its path and its symbols stay local, so
// another in the process, such as Python's, neither serves it nor sees it.
class Runtime {
 public:
  // It stays for good: QNN's libraries do not survive being torn down at exit under a session.
  static const Runtime& in(const std::filesystem::path& libraries) {
    static auto* const opened = new std::map<std::filesystem::path, Runtime>;
    return opened->try_emplace(libraries, libraries).first->second;
  }

  explicit Runtime(const std::filesystem::path& libraries) {
    open(libraries / kRuntimeLibrary);
    check(ort::kCreateEnvWithCustomLogger, keep_message, nullptr, ort::kLogWarnings, "halfpixel", &env_);
    check(ort::kDisableTelemetryEvents, env_);
    check(ort::kRegisterExecutionProviderLibrary, env_, kProvider, (libraries / kProviderLibrary).c_str());
    check(ort::kCreateCpuMemoryInfo, ort::kDeviceAllocator, ort::kDefaultMemory, &host_memory_);
    // Any of its entries will do, since the library that a session names decides the device.
    for (const ort::EpDevice* device : list(ort::kGetEpDevices, env_)) {
      if (std::string_view(call(ort::kEpDeviceEpName, device)) == kProvider) provider_ = device;
    }
    if (provider_ == nullptr) throw unsupported("Qualcomm's plug-in offers no device here");
  }

  template <class Result, class... Parameters>
  Result call(ort::Function<Result(Parameters...)> function, std::type_identity_t<Parameters>... arguments) const {
    return reinterpret_cast<Result (*)(Parameters...)>(table_[function.position])(arguments...);
  }

  template <class... Parameters>
  void check(ort::Function<ort::Status*(Parameters...)> function, std::type_identity_t<Parameters>... arguments) const {
    first_logged_error().clear();
    const auto status = owned(call(function, arguments...), ort::kReleaseStatus);
    if (!status) return;
    std::string message = call(ort::kGetErrorMessage, status.get());
    if (first_logged_error().find(message) == std::string::npos) message += text(" {}", first_logged_error());
    throw Error(ErrorKind::kDeviceFault, text("QNN failed: {}", message));
  }

  template <class T>
  std::shared_ptr<T> owned(T* object, ort::Function<void(T*)> release) const {
    if (object == nullptr) return nullptr;
    return {object, [this, release](T* held) { call(release, held); }};
  }

  std::shared_ptr<ort::Options> options_for(const std::filesystem::path& libraries, const Device& device) const {
    ort::Options* options = nullptr;
    check(ort::kCreateSessionOptions, &options);
    auto owner = owned(options, ort::kReleaseSessionOptions);
    check(ort::kSetSessionLogSeverityLevel, options, ort::kLogWarnings);
    check(ort::kSetSessionGraphOptimizationLevel, options, ort::kNoOptimization);
    check(ort::kSetIntraOpNumThreads, options, 1);
    check(ort::kAddSessionConfigEntry, options, "session.record_ep_graph_assignment_info", "1");
    const std::string library = libraries / device.library();
    const std::string chip = text("{}", device.soc_model);
    const ort::Text keys[] = {"backend_path", "soc_model", "offload_graph_io_quantization", "htp_performance_mode"};
    const ort::Text values[] = {library.c_str(), chip.c_str(), "0", device.is_htp() ? performance_mode() : "default"};
    check(ort::kSessionOptionsAppendExecutionProviderV2, options, env_, &provider_, 1, keys, values, std::size(keys));
    return owner;
  }

  std::shared_ptr<ort::Session> open_session(std::string_view model, const ort::Options* options) const {
    ort::Session* session = nullptr;
    check(ort::kCreateSessionFromArray, env_, model.data(), model.size(), options, &session);
    return owned(session, ort::kReleaseSession);
  }

  // The plug-in does not accept session.disable_cpu_ep_fallback with QNN's CPU library. This serves both devices, and
  // names the operators.
  void refuse_fallback(const ort::Session* session) const {
    const std::string logged = first_logged_error();
    std::set<std::string> left;
    for (const ort::Subgraph* subgraph : list(ort::kSessionGetEpGraphAssignmentInfo, session)) {
      if (name(ort::kEpAssignedSubgraphGetEpName, subgraph) == kProvider) continue;
      for (const ort::Node* node : list(ort::kEpAssignedSubgraphGetNodes, subgraph)) {
        left.insert(name(ort::kEpAssignedNodeGetOperatorType, node));
      }
    }
    if (left.empty()) return;
    throw unsupported("QNN did not take its {}{}{}", join(std::vector(left.begin(), left.end())),
                      logged.empty() ? "" : ": ", logged);
  }

  // The value uses the tensor's own memory.
  std::shared_ptr<ort::Value> view(const Tensor& tensor) const {
    const std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
    ort::Value* value = nullptr;
    check(ort::kCreateTensorWithDataAsOrtValue, host_memory_, const_cast<std::byte*>(tensor.data()), tensor.byte_size(),
          shape.data(), shape.size(), onnx_type(tensor.dtype()), &value);
    return owned(value, ort::kReleaseValue);
  }

 private:
  void open(const std::filesystem::path& path) {
    const platform::SharedLibrary library(path);
    if (!library.failure().empty()) throw unsupported("ONNX Runtime does not load: {}", library.failure());
    void* entry = library.symbol("OrtGetApiBase");
    if (entry == nullptr) throw unsupported("{} is not ONNX Runtime", path.string());
    const ort::ApiBase& base = *reinterpret_cast<const ort::ApiBase* (*)()>(entry)();
    table_ = base.get_api(ort::kApiVersion);
    if (table_ == nullptr) {
      throw unsupported("{} is version {}, and 1.{} is needed", path.string(), base.get_version(), ort::kApiVersion);
    }
  }

  template <class Owner, class T>
  std::span<const T* const> list(ort::Function<ort::Status*(const Owner*, const T* const**, size_t*)> function,
                                 const Owner* owner) const {
    const T* const* first = nullptr;
    size_t count = 0;
    check(function, owner, &first, &count);
    return {first, count};
  }

  template <class Owner>
  std::string name(ort::Function<ort::Status*(const Owner*, ort::Text*)> function, const Owner* owner) const {
    ort::Text found = "";
    check(function, owner, &found);
    return found;
  }

  void* const* table_ = nullptr;
  ort::Env* env_ = nullptr;
  ort::MemoryInfo* host_memory_ = nullptr;
  const ort::EpDevice* provider_ = nullptr;
};

Session::Session(const std::filesystem::path& libraries, const Device& device, std::string_view model,
                 const std::filesystem::path& context) {
  const std::scoped_lock lock(one_at_a_time());
  runtime_ = &Runtime::in(libraries);
  const auto options = runtime_->options_for(libraries, device);
  if (!context.empty()) {
    runtime_->check(ort::kAddSessionConfigEntry, options.get(), "ep.context_enable", "1");
    runtime_->check(ort::kAddSessionConfigEntry, options.get(), "ep.context_embed_mode", "1");
    runtime_->check(ort::kAddSessionConfigEntry, options.get(), "ep.context_file_path", context.c_str());
  }
  auto session = runtime_->open_session(model, options.get());
  runtime_->refuse_fallback(session.get());
  session_ = std::move(session);
}

std::vector<std::string> take_warnings() {
  const std::scoped_lock lock(warnings().mutex);
  return std::exchange(warnings().fresh, {});
}

Session::~Session() {
  const std::scoped_lock lock(one_at_a_time());
  session_.reset();
}

void Session::run(std::span<const ort::Text> input_names, std::span<const Tensor> inputs,
                  std::span<const ort::Text> output_names, std::span<Tensor> outputs) {
  const std::scoped_lock lock(one_at_a_time());
  std::vector<std::shared_ptr<ort::Value>> owners;
  std::vector<ort::Value*> values;
  for (const Tensor& tensor : inputs) values.push_back(owners.emplace_back(runtime_->view(tensor)).get());
  for (const Tensor& tensor : outputs) values.push_back(owners.emplace_back(runtime_->view(tensor)).get());
  runtime_->check(ort::kRun, session_.get(), nullptr, input_names.data(), values.data(), inputs.size(),
                  output_names.data(), outputs.size(), values.data() + inputs.size());
}

}  // namespace halfpixel::qnn
