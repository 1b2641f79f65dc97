#pragma once

#include <memory>

#include "backends/cpu/machine.hpp"
#include "plan/backend.hpp"

namespace halfpixel {

// Vector kernels on threads. It takes every node: where it has no kernel, it calls the node's own evaluate().
std::unique_ptr<Backend> make_cpu_backend(const cpu::Machine& machine);

}  // namespace halfpixel
