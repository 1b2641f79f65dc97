#pragma once

#include <memory>

#include "backends/cpu/machine.hpp"
#include "backends/cpu/step.hpp"
#include "plan/backend.hpp"

namespace halfpixel::cpu {

// Gives the program's buffers their strides and their places, and its steps their threads.
std::unique_ptr<Executable> make_executable(Program program, const Machine& machine);

}  // namespace halfpixel::cpu
