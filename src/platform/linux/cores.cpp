#include "platform/cores.hpp"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "platform/linux/arm_cores.hpp"
#include "platform/system.hpp"

namespace halfpixel::platform {

std::vector<int> allowed_cores() {
  std::vector<int> ids;
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return ids;
  for (int id = 0; id < CPU_SETSIZE; ++id) {
    if (CPU_ISSET(id, &mask)) ids.push_back(id);
  }
  return ids;
}

#ifdef __aarch64__

Cluster big_among(const std::vector<int>& allowed) {
  uint64_t midr = 0;
  // Linux answers for the privileged register, if it has this capability.
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
  return big_arm_cores(allowed, static_cast<uint32_t>(midr));
}

#else

Cluster big_among(const std::vector<int>& allowed) {
  Cluster cluster = {allowed};
#ifdef _SC_LEVEL2_CACHE_SIZE
  cluster.cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  return cluster;
}

#endif

void keep_thread_to(std::span<const int> ids) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int id : ids) CPU_SET(id, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
}

}  // namespace halfpixel::platform
