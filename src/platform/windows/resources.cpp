// A container's limits are those of the job that holds the process.
#include "platform/resources.hpp"

#include <algorithm>

#include "platform/cores.hpp"
#include "platform/windows/win32.hpp"

namespace halfpixel::platform {
namespace {

// Zeros if the process is in no job.
template <class Facts>
Facts of_job(JOBOBJECTINFOCLASS kind) {
  Facts facts = {};
  return QueryInformationJobObject(nullptr, kind, &facts, sizeof facts, nullptr) != 0 ? facts : Facts{};
}

}  // namespace

int usable_cores() {
  constexpr DWORD kCapped = JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
  constexpr int kWholeMachine = 10'000;
  const auto cores = static_cast<int>(big_cores().ids.size());
  const auto control = of_job<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation);
  if (control.ControlFlags != kCapped) return cores;
  const auto share = static_cast<int>(control.CpuRate * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
  return std::clamp((share + kWholeMachine - 1) / kWholeMachine, 1, cores);
}

// Windows refuses memory that it does not have, and kills nobody. So all that could be had counts as available.
MemoryBudget memory_budget() {
  uint64_t most = INT64_MAX;
  MEMORYSTATUSEX machine = {};
  machine.dwLength = sizeof machine;
  // The "page file" is the memory and the swap together.
  if (GlobalMemoryStatusEx(&machine) != 0) most = std::min(machine.ullTotalPageFile, machine.ullTotalVirtual);
  const auto job = of_job<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation);
  const DWORD limited = job.BasicLimitInformation.LimitFlags;
  if ((limited & JOB_OBJECT_LIMIT_PROCESS_MEMORY) != 0) most = std::min<uint64_t>(most, job.ProcessMemoryLimit);
  if ((limited & JOB_OBJECT_LIMIT_JOB_MEMORY) != 0) most = std::min<uint64_t>(most, job.JobMemoryLimit);
  return {.capacity = static_cast<int64_t>(most), .available = static_cast<int64_t>(most)};
}

}  // namespace halfpixel::platform
