#include "platform/waiting.hpp"

#include "platform/windows/win32.hpp"

namespace halfpixel::platform {

// The system only reads the word.
void wait_while(const std::atomic<uint32_t>& word, uint32_t value) {
  while (word == value) WaitOnAddress(const_cast<std::atomic<uint32_t>*>(&word), &value, sizeof value, INFINITE);
}

void wake_one(std::atomic<uint32_t>& word) { WakeByAddressSingle(&word); }

}  // namespace halfpixel::platform
