#include "platform/linux/resources.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "platform/cores.hpp"
#include "platform/linux/system_files.hpp"

namespace halfpixel::platform {
namespace {

// The folders of the process's control groups, and of all above them, since each one's limit applies.
// A line of /proc/self/cgroup reads "ID:CONTROLLERS:PATH". Version 2 has one hierarchy, which names no controller.
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  std::vector<std::string> folders;
  const std::string lines = read_text(root + "/proc/self/cgroup");
  for (std::string_view rest = lines; !rest.empty();) {
    take_until(':', rest);
    const std::string controllers(take_until(':', rest));
    std::string path(take_until('\n', rest));
    const bool is_listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !is_listed) continue;
    const std::string top = root + "/sys/fs/cgroup" + (is_listed ? "/" + controller : "");
    if (!path.ends_with('/')) path += '/';
    for (size_t end = 0; end < path.size(); ++end) {
      if (path[end] == '/') folders.push_back(top + path.substr(0, end + 1));
    }
  }
  return folders;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  const char* cached[2];  // Keys of memory.stat for files' pages, which the kernel gives up before it kills.
};
constexpr MemoryFiles kMemoryFiles[] = {
    {"memory.max", "memory.current", {"active_file", "inactive_file"}},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", {"total_active_file", "total_inactive_file"}},
};

void heed_control_group(const std::string& folder, const MemoryFiles& files, MemoryBudget& budget) {
  constexpr int64_t kNoLimit = int64_t{1} << 62U;  // Version 1 says so with a number above this.
  const int64_t limit = read_number(folder + files.limit).value_or(kNoLimit);
  if (limit >= kNoLimit) return;
  int64_t used = read_number(folder + files.usage).value_or(0);
  const std::string statistics = read_text(folder + "memory.stat");
  for (const char* key : files.cached) used -= number_in(statistics, key).value_or(0);
  budget.capacity = std::min(budget.capacity, limit);
  budget.available = std::min(budget.available, limit - std::max<int64_t>(used, 0));
}

// Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. No quota is "max" or -1.
std::optional<int64_t> quota_in_cores(const std::string& folder) {
  std::string both = read_text(folder + "cpu.max");
  if (both.empty()) both = read_text(folder + "cpu.cfs_quota_us") + " " + read_text(folder + "cpu.cfs_period_us");
  std::string_view rest = both;
  const int64_t quota = number_in(take_until(' ', rest)).value_or(0);
  const int64_t period = number_in(rest).value_or(0);
  return quota > 0 && period > 0 ? std::optional((quota + period - 1) / period) : std::nullopt;
}

}  // namespace

std::optional<int64_t> core_quota(const std::filesystem::path& root) {
  std::optional<int64_t> least;
  for (const std::string& folder : control_groups(root, "cpu")) {
    const std::optional<int64_t> quota = quota_in_cores(folder);
    if (quota && (!least || *quota < *least)) least = quota;
  }
  return least;
}

int usable_cores() {
  const int64_t cores = std::ssize(big_cores().ids);
  return static_cast<int>(std::min(cores, core_quota().value_or(cores)));
}

MemoryBudget memory_budget(const std::filesystem::path& root) {
  constexpr int64_t kKilobyte = 1024;
  const std::string machine = read_text(root / "proc/meminfo");
  const std::string process = read_text(root / "proc/self/status");
  MemoryBudget budget;
  budget.capacity = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  budget.capacity += number_in(machine, "SwapTotal:").value_or(0) * kKilobyte;
  if (const std::optional<int64_t> free = number_in(machine, "MemAvailable:")) {
    budget.available = (*free + number_in(machine, "SwapFree:").value_or(0)) * kKilobyte;
  }
  for (const char* key : {"RssAnon:", "VmSwap:"}) budget.resident += number_in(process, key).value_or(0) * kKilobyte;
  for (const std::string& folder : control_groups(root, "memory")) {
    for (const MemoryFiles& files : kMemoryFiles) heed_control_group(folder, files, budget);
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit most = {};
    if (getrlimit(resource, &most) != 0 || most.rlim_cur > static_cast<rlim_t>(budget.capacity)) continue;
    budget.capacity = static_cast<int64_t>(most.rlim_cur);
  }
  budget.available = std::clamp<int64_t>(budget.available, 0, budget.capacity);
  return budget;
}

MemoryBudget memory_budget() { return memory_budget("/"); }

}  // namespace halfpixel::platform
