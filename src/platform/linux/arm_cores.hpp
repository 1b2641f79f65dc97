#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/cores.hpp"

namespace halfpixel::platform {

// The big cores of an Arm chip, from Linux's files under `root`. Where there are none, as in some containers and under
// an emulator, all the cores are taken to be of the kind that the register MIDR_EL1 names as `own_midr`.
Cluster big_arm_cores(const std::vector<int>& allowed, uint32_t own_midr, const std::string& root = {});

}  // namespace halfpixel::platform
