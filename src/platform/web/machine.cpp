// A browser says nothing of the processor, and a module is a process that never forks.
#include <thread>

#include "platform/cores.hpp"
#include "platform/process.hpp"
#include "platform/processor.hpp"
#include "platform/resources.hpp"

namespace halfpixel::platform {

// Threads are workers, which JavaScript has to start beforehand. So it is the package that chooses how many.
Cluster big_cores() { return {.ids = {0}, .cache_bytes = 512 << 10}; }
int usable_cores() { return 1; }
void keep_thread_to(std::span<const int> /*ids*/) {}

Processor processor() { return {0, big_cores().cache_bytes}; }

std::span<const std::byte> build_id() { return {}; }

const std::string& boot_id() {
  static const std::string unknown;
  return unknown;
}

void ForkSafeMutex::lock() {
  while (holder_.exchange(1) == 1) std::this_thread::yield();
}

}  // namespace halfpixel::platform
