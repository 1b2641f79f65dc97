#include "platform/waiting.hpp"

namespace halfpixel::platform {

void wait_while(const std::atomic<uint32_t>& word, uint32_t value) { word.wait(value); }

void wake_one(std::atomic<uint32_t>& word) { word.notify_one(); }

}  // namespace halfpixel::platform
