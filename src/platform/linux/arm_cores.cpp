#include "platform/linux/arm_cores.hpp"

#include <algorithm>

#include "platform/linux/system_files.hpp"

namespace halfpixel::platform {
namespace {

constexpr int64_t kKilobyte = 1024;

struct Design {
  uint8_t implementer = 0;
  uint16_t part = 0;
  bool is_in_order = false;
  // A core's usual share. Each chip's maker chooses the real one, which Android and many boards do not tell.
  uint16_t cache_kilobytes = 512;
};

// Those that differ from the default, which suits the Cortex-A76 and its successors.
constexpr Design kDesigns[] = {
    {'A', 0xD02, true, 128},   // Cortex-A34
    {'A', 0xD03, true, 128},   // Cortex-A53
    {'A', 0xD04, true, 128},   // Cortex-A35
    {'A', 0xD05, true, 128},   // Cortex-A55
    {'A', 0xD46, true, 128},   // Cortex-A510
    {'A', 0xD80, true, 128},   // Cortex-A520
    {'A', 0xD8A, true, 128},   // C1-Nano
    {'A', 0xD8F, true, 128},   // Cortex-A320
    {'B', 0x100, true, 128},   // Brahma B53
    {'Q', 0x801, true, 128},   // Kryo 2xx Silver, a Cortex-A53
    {'Q', 0x803, true, 128},   // Kryo 3xx Silver, a Cortex-A55
    {'Q', 0x805, true, 128},   // Kryo 4xx Silver, a Cortex-A55
    {'A', 0xD08, false, 256},  // Cortex-A72
    {'A', 0xD09, false, 256},  // Cortex-A73
    {'A', 0xD0A, false, 256},  // Cortex-A75
    {'Q', 0x800, false, 256},  // Kryo 2xx Gold, a Cortex-A73
    {'Q', 0x802, false, 256},  // Kryo 3xx Gold, a Cortex-A75
    {'Q', 0x804, false, 256},  // Kryo 4xx Gold, a Cortex-A76
};

Design design_of(int64_t midr) {
  const int64_t implementer = (midr >> 24) & 0xFF;
  const int64_t part = (midr >> 4) & 0xFFF;
  for (const Design& design : kDesigns) {
    if (design.implementer == implementer && design.part == part) return design;
  }
  return {};
}

struct Core {
  int id = 0;
  Design design;
  int64_t capacity = 0;  // Its speed at its top frequency, where the chip's fastest has 1,024. 0 if unknown.
  std::string folder;    // Empty if Linux does not describe it as an Arm core.
};

Core read_core(int id, uint32_t own_midr, const std::string& root) {
  const std::string folder = root + "/sys/devices/system/cpu/cpu" + std::to_string(id);
  const std::optional<int64_t> midr = read_number(folder + "/regs/identification/midr_el1");
  // An emulator shows its host's files, which say nothing of the core that it stands for.
  if (!midr) return {id, design_of(own_midr), 0, {}};
  return {id, design_of(*midr), read_number(folder + "/cpu_capacity").value_or(0), folder};
}

// In-order cores are little beside any others. So are the slowest, if they are far behind. The middle cores of a chip
// with three kinds stay, and so does a cluster that only has a lower clock.
void drop_little(std::vector<Core>& cores) {
  const auto is_in_order = [](const Core& core) { return core.design.is_in_order; };
  const auto [slowest, fastest] = std::ranges::minmax(cores, {}, &Core::capacity);
  const int64_t bar = std::min(slowest.capacity * 3 / 2, fastest.capacity * 2 / 3);
  std::erase_if(cores, [&](const Core& core) { return core.capacity < bar; });
  if (!std::ranges::all_of(cores, is_in_order)) std::erase_if(cores, is_in_order);
}

// A list reads like "0-3,6".
int64_t count_listed(std::string_view list) {
  int64_t count = 0;
  while (!list.empty()) {
    std::string_view range = take_until(',', list);
    const int64_t first = number_in(take_until('-', range)).value_or(0);
    count += number_in(range).value_or(first) - first + 1;
  }
  return count;
}

int64_t cache_share(const Core& core) {
  // Indices 0 and 1 are the first level's two halves. A size reads like "512K".
  const std::string cache = core.folder + "/cache/index2/";
  const int64_t kilobytes = core.folder.empty() ? 0 : read_number(cache + "size").value_or(0);
  if (kilobytes <= 0) return core.design.cache_kilobytes * kKilobyte;
  const int64_t sharers = std::max<int64_t>(count_listed(read_text(cache + "shared_cpu_list")), 1);
  constexpr int64_t kLeastKilobytes = 64;  // A virtual machine may claim that all its cores share one core's cache.
  return std::max(kilobytes / sharers, kLeastKilobytes) * kKilobyte;
}

}  // namespace

Cluster big_arm_cores(const std::vector<int>& allowed, uint32_t own_midr, const std::string& root) {
  // Only servers have more. Their cores are all alike, and reading each one's files would take milliseconds.
  constexpr size_t kMostMixedCores = 24;
  const bool is_server = allowed.size() > kMostMixedCores;
  std::vector<Core> cores;
  for (const int id : std::span(allowed).first(is_server ? 1 : allowed.size()))
    cores.push_back(read_core(id, own_midr, root));
  drop_little(cores);

  const Core& slowest = *std::ranges::min_element(cores, {}, &Core::capacity);
  Cluster cluster = {allowed, false, slowest.design.is_in_order, cache_share(slowest)};
  if (is_server) return cluster;
  cluster.ids.clear();
  for (const Core& core : cores) cluster.ids.push_back(core.id);
  cluster.has_neighbors = cores.size() < allowed.size();
  return cluster;
}

}  // namespace halfpixel::platform
