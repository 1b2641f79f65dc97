#include "platform/cores.hpp"

#include <unistd.h>

#ifdef __linux__
#include <sched.h>
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <numeric>
#include <thread>

#include "platform/apple.hpp"

namespace halfpixel::platform {
namespace {

std::vector<int> allowed_cores() {
  std::vector<int> ids;
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) {
    for (int id = 0; id < CPU_SETSIZE; ++id) {
      if (CPU_ISSET(id, &mask)) ids.push_back(id);
    }
    return ids;
  }
#endif
  ids.resize(std::max(std::thread::hardware_concurrency(), 1U));
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

#if defined(__aarch64__) && defined(__linux__)

Cluster big_among(const std::vector<int>& allowed) {
  uint64_t midr = 0;
  // Linux answers for the privileged register, if it has this capability.
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
  return big_arm_cores(allowed, static_cast<uint32_t>(midr));
}

#else

Cluster big_among(const std::vector<int>& allowed) {
  Cluster cluster = {allowed};
#ifdef __APPLE__
  // Level 0 is the fastest. No thread can be tied to a core, so only their number counts.
  if (const int64_t count = system_value("hw.perflevel0.logicalcpu"); count > 0) cluster.ids.resize(count);
  const int64_t sharers = std::max<int64_t>(system_value("hw.perflevel0.cpusperl2"), 1);
  cluster.cache_bytes = system_value("hw.perflevel0.l2cachesize") / sharers;
#elif defined(_SC_LEVEL2_CACHE_SIZE)
  cluster.cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
  if (cluster.cache_bytes <= 0) cluster.cache_bytes = 512 << 10;
  return cluster;
}

#endif

}  // namespace

Cluster big_cores() {
  // Few programs ever change their mask, so the answer for the first one is kept. It is never destroyed, since another
  // thread may start a session while the process exits.
  struct Answer {
    std::vector<int> allowed;
    Cluster big;
  };
  const std::vector<int> allowed = allowed_cores();
  static const Answer& first = *new Answer{allowed, big_among(allowed)};
  return allowed == first.allowed ? first.big : big_among(allowed);
}

void keep_thread_to([[maybe_unused]] std::span<const int> ids) {
#ifdef __linux__
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const int id : ids) CPU_SET(id, &mask);
  sched_setaffinity(0, sizeof mask, &mask);
#endif
}

}  // namespace halfpixel::platform
