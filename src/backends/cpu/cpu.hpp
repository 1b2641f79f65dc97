#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backends/cpu/rounding.hpp"
#include "kernels/machine.hpp"

namespace halfpixel {

// Vector kernels on threads. It takes every node: where it has no kernel, it calls the node's own evaluate().
std::unique_ptr<Backend> make_cpu_backend(const cpu::Machine& machine, const cpu::PrecisionOptions& precision = {});

}  // namespace halfpixel
