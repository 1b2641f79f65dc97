#include "platform/process.hpp"

#include <chrono>
#include <thread>

#include "platform/system.hpp"

namespace halfpixel::platform {

void ForkSafeMutex::lock() {
  const int self = process_id();
  while (holder_.exchange(self) == self) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

}  // namespace halfpixel::platform
