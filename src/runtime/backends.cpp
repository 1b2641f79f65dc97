#include "runtime/backends.hpp"

#include <algorithm>

#include "backends/cpu/cpu.hpp"
#include "backends/reference/reference.hpp"
#include "core/error.hpp"

namespace halfpixel {
namespace {

struct BackendEntry {
  std::string_view name;
  std::unique_ptr<Backend> (*make)() = nullptr;  // Null for a name that is reserved.
};

constexpr BackendEntry kBackends[] = {
    {"reference", make_reference_backend},
    {"cpu", [] { return make_cpu_backend(cpu::preferred_machine()); }},
    {"vulkan"},
    {"armnn"},
    {"qnn"},
    {"sophgo"},
    {"hiai"},
};

std::unique_ptr<Backend> make_backend(const BackendEntry& entry) {
  if (entry.make == nullptr)
    throw unsupported("it is not part of this version of Halfpixel").remedy("use the cpu backend");
  return entry.make();
}

ChosenBackend open_backend(const std::string& name) {
  const auto* entry = std::ranges::find(kBackends, name, &BackendEntry::name);
  if (entry == std::end(kBackends)) {
    std::vector<std::string> names;
    for (const BackendEntry& known : kBackends) names.emplace_back(known.name);
    throw invalid("there is no backend {}", quote(name)).remedy(text("the backends are {}", join(names)));
  }
  try {
    std::unique_ptr<Backend> backend = make_backend(*entry);
    return {name, text("{} {}", name, backend->detail()), std::move(backend)};
  } catch (const Error& error) {
    throw error.within(text("backend {} cannot run", name));
  }
}

}  // namespace

std::vector<BackendInfo> list_backends() {
  std::vector<BackendInfo> list;
  for (const BackendEntry& entry : kBackends) {
    BackendInfo& info = list.emplace_back();
    info.name = entry.name;
    try {
      info.detail = make_backend(entry)->detail();
      info.available = true;
    } catch (const Error& error) {
      info.reason = error.what();
    }
  }
  return list;
}

ChosenBackend choose_backend(const std::vector<std::string>& names) {
  if (names.empty()) throw invalid("the list of backends is empty").remedy("name one, such as cpu");
  for (size_t i = 1; i < names.size(); ++i) open_backend(names[i]);
  return open_backend(names.front());
}

}  // namespace halfpixel
