// Usage: halfpixel-sophgo-worker LIBRARIES INPUTS BYTES...
// Runs partition.bmodel, from the current folder, on the runtime in the folder LIBRARIES. BYTES has the size of each
// input and then of each output, and INPUTS says how many are inputs.
//
// On descriptor 3 it writes one byte when it is ready, and then answers each set of inputs with the outputs. A failure
// is printed, and ends it. It is a process apart because that runtime exits or aborts on errors of its own.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "platform/library.hpp"
#include "platform/subprocess/channel.hpp"

namespace {

using halfpixel::platform::SharedLibrary;

constexpr const char* kNetwork = "partition";

// What is read here of the structures in Sophgo's BMRuntime reference. Later releases only add members at their ends.
struct DeviceShape {
  int rank;
  int lengths[8];
};
struct Stage {
  const DeviceShape* input_shapes;
  const DeviceShape* output_shapes;
};
struct Ports {
  const char* const* names;
  const int* types;  // 0 is float32.
  const float* scales;
};
struct Network {
  const char* name;
  bool is_dynamic;
  int input_count;
  Ports inputs;
  int output_count;
  Ports outputs;
  int stage_count;
  const Stage* stages;
};

// The simulator's threads never end, so no destructor may run under them.
[[noreturn]] void fail(const std::string& cause) {
  std::puts(cause.c_str());
  std::fflush(nullptr);
  std::_Exit(1);
}

SharedLibrary open_library(const std::string& path) {
  SharedLibrary library(path, SharedLibrary::Symbols::kGlobal);
  if (!library.failure().empty()) fail(library.failure());
  return library;
}

template <class Result, class... Arguments>
Result call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  void* function = library.symbol(name);
  if (function == nullptr) fail(std::string("the runtime has no function ") + name);
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

// The tensors on one side of the network.
struct Buffers {
  std::vector<std::vector<char>> bytes;
  std::vector<void*> pointers;

  Buffers(std::span<char*> sizes, int count, const Ports& ports, const DeviceShape* shapes) {
    if (count != std::ssize(sizes)) fail("the compiler has changed the number of inputs or outputs");
    for (int i = 0; i < count; ++i) {
      size_t size = sizeof(float);
      for (const int length : std::span(shapes[i].lengths, shapes[i].rank)) size *= length;
      if (ports.types[i] != 0 || std::to_string(size) != sizes[i]) {
        fail(std::string("the compiler has changed the size or type of ") + ports.names[i]);
      }
      pointers.push_back(bytes.emplace_back(size).data());
    }
  }

  template <class Transfer>
  void transfer(const Transfer& whole) {
    for (std::vector<char>& tensor : bytes) {
      if (!whole(tensor)) fail("the channel has closed");
    }
  }
};

}  // namespace

int main(int count, char** arguments) {
  if (count < 3) fail("This program is started by Halfpixel's sophgo backend.");
  const std::string folder = arguments[1];
  const std::span sizes(arguments + 3, arguments + count);
  const size_t input_count = std::min<size_t>(std::strtoul(arguments[2], nullptr, 10), sizes.size());

  const SharedLibrary bmlib = open_library(folder + "/libbmlib.so");
  const SharedLibrary bmrt = open_library(folder + "/libbmrt.so");
  void* device = nullptr;
  if (call<int>(bmlib, "bm_dev_request", &device, 0) != 0) fail("bm_dev_request cannot open device 0");
  void* runtime = call<void*>(bmrt, "bmrt_create", device);
  if (runtime == nullptr) fail("bmrt_create failed");
  if (!call<bool>(bmrt, "bmrt_load_bmodel", runtime, "partition.bmodel")) fail("bmrt_load_bmodel refused it");
  const auto* network = call<const Network*>(bmrt, "bmrt_get_network_info", runtime, kNetwork);
  if (network == nullptr || network->is_dynamic) fail("the compiler has made no static network");

  const Stage& stage = network->stages[0];
  Buffers inputs(sizes.first(input_count), network->input_count, network->inputs, stage.input_shapes);
  Buffers outputs(sizes.subspan(input_count), network->output_count, network->outputs, stage.output_shapes);
  std::vector<DeviceShape> output_shapes(network->output_count);

  halfpixel::send_to_parent({"", 1});
  while (true) {
    inputs.transfer(halfpixel::receive_from_parent);
    if (!call<bool>(bmrt, "bmrt_launch_data", runtime, kNetwork, inputs.pointers.data(), stage.input_shapes,
                    network->input_count, outputs.pointers.data(), output_shapes.data(), network->output_count,
                    /*user_mem=*/true)) {
      fail("bmrt_launch_data failed");
    }
    outputs.transfer(halfpixel::send_to_parent);
  }
}
