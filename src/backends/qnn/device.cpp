#include "backends/qnn/device.hpp"

#include <strings.h>

#include <string>
#include <vector>

#include "core/error.hpp"
#include "platform/subprocess/host.hpp"

namespace halfpixel::qnn {
namespace {

constexpr Device kDevices[] = {
    {"cpu", 0, Device::Floats::kFloat32},
    {"htp"},
    {"sm8450", 36},
    {"sm8475", 42},
    {"sm8550", 43},
    {"sm8650", 57},
    {"sm8750", 69},
    {"sm8850", 87},
    {"sc8380xp", 60},
    {"qcs6490", 93, Device::Floats::kNone},
    {"qcs8300", 82},
    {"qcs8550", 66},
    {"qcs9100", 77},
    {"sa8295", 39},
};

// Told of no chip, the simulator computes in float32, which would say nothing of a real HTP's answers.
constexpr std::string_view kSimulatedChip = "sm8650";

}  // namespace

Device find_device(std::string_view name) {
  std::vector<std::string> names;
  for (const Device& device : kDevices) {
    names.emplace_back(device.name);
    if (strcasecmp(names.back().c_str(), std::string(name).c_str()) != 0) continue;
    return kHostRunsSimulators && device.name == "htp" ? find_device(kSimulatedChip) : device;
  }
  throw invalid("QNN has no device {}", quote(name)).remedy(text("choose one of {}", join(names)));
}

}  // namespace halfpixel::qnn
