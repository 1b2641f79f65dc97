#pragma once

#include <memory>
#include <string>
#include <vector>

#include "halfpixel/session.hpp"
#include "plan/backend.hpp"

namespace halfpixel {

struct ChosenBackend {
  std::string name;
  std::string key;  // Equal for backends that compile alike.
  std::unique_ptr<Backend> backend;
};

std::vector<BackendInfo> list_backends();

// The first in the list, since every backend that exists takes every node. Throws Error if any listed cannot run.
ChosenBackend choose_backend(const std::vector<std::string>& names);

}  // namespace halfpixel
