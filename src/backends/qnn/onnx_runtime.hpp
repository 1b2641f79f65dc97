// The few functions of ONNX Runtime's C API that reach Qualcomm's plug-in. The API is one table of pointers that only
// ever grows at its end, so a function is its position and its signature, and no header is needed to build.
// Neither its wheel nor Debian 12 has that header. tests/backends/test_qnn_slots.py holds every declaration here to it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace halfpixel::qnn::ort {

inline constexpr uint32_t kApiVersion = 24;  // ONNX Runtime 1.24

struct Status;  // Null stands for success.
struct Env;
struct Options;
struct Session;
struct MemoryInfo;
struct Value;
struct EpDevice;
struct Subgraph;
struct Node;

// What OrtGetApiBase returns.
struct ApiBase {
  void* const* (*get_api)(uint32_t version);  // Null if the library is older.
  const char* (*get_version)();
};

template <class Signature>
struct Function {
  size_t position;
};

using Text = const char*;
using Logger = void (*)(void* user, int severity, Text category, Text id, Text location, Text message);

inline constexpr int kLogWarnings = 2;
inline constexpr int kLogErrors = 3;
inline constexpr int kNoOptimization = 0;
inline constexpr int kDeviceAllocator = 0;
inline constexpr int kDefaultMemory = 0;
inline constexpr int kFloat32Elements = 1;
inline constexpr int kUint8Elements = 2;

inline constexpr Function<Text(const Status*)> kGetErrorMessage = {2};
inline constexpr Function<Status*(Logger, void* user, int severity, Text id, Env**)> kCreateEnvWithCustomLogger = {4};
inline constexpr Function<Status*(const Env*)> kDisableTelemetryEvents = {6};
inline constexpr Function<Status*(const Env*, const void* model, size_t bytes, const Options*, Session**)>
    kCreateSessionFromArray = {8};
inline constexpr Function<Status*(Session*, const void* run_options, const Text* input_names, const Value* const*,
                                  size_t inputs, const Text* output_names, size_t outputs, Value**)>
    kRun = {9};
inline constexpr Function<Status*(Options**)> kCreateSessionOptions = {10};
inline constexpr Function<Status*(Options*, int severity)> kSetSessionLogSeverityLevel = {22};
inline constexpr Function<Status*(Options*, int level)> kSetSessionGraphOptimizationLevel = {23};
inline constexpr Function<Status*(Options*, int threads)> kSetIntraOpNumThreads = {24};
inline constexpr Function<Status*(const MemoryInfo*, void* data, size_t bytes, const int64_t* shape, size_t rank,
                                  int onnx_type, Value**)>
    kCreateTensorWithDataAsOrtValue = {49};
inline constexpr Function<Status*(int allocator, int memory, MemoryInfo**)> kCreateCpuMemoryInfo = {69};
inline constexpr Function<void(Status*)> kReleaseStatus = {93};
inline constexpr Function<void(Session*)> kReleaseSession = {95};
inline constexpr Function<void(Value*)> kReleaseValue = {96};
inline constexpr Function<void(Options*)> kReleaseSessionOptions = {100};
inline constexpr Function<Status*(Options*, Text key, Text value)> kAddSessionConfigEntry = {130};
inline constexpr Function<Status*(Env*, Text name, Text path)> kRegisterExecutionProviderLibrary = {301};
inline constexpr Function<Status*(const Env*, const EpDevice* const**, size_t*)> kGetEpDevices = {303};
inline constexpr Function<Status*(Options*, Env*, const EpDevice* const*, size_t devices, const Text* keys,
                                  const Text* values, size_t settings)>
    kSessionOptionsAppendExecutionProviderV2 = {304};
inline constexpr Function<Text(const EpDevice*)> kEpDeviceEpName = {312};
inline constexpr Function<Status*(const Session*, const Subgraph* const**, size_t*)> kSessionGetEpGraphAssignmentInfo =
    {407};
inline constexpr Function<Status*(const Subgraph*, Text*)> kEpAssignedSubgraphGetEpName = {408};
inline constexpr Function<Status*(const Subgraph*, const Node* const**, size_t*)> kEpAssignedSubgraphGetNodes = {409};
inline constexpr Function<Status*(const Node*, Text*)> kEpAssignedNodeGetOperatorType = {412};

}  // namespace halfpixel::qnn::ort
