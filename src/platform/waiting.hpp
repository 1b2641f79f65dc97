// std::atomic's wait and notify_one. Where it has no futex, as on Windows, libstdc++ 12's can miss a wake-up.
#pragma once

#include <atomic>
#include <cstdint>

namespace halfpixel::platform {

// Sleeps until `word` holds another value, and whoever stored that has called wake_one.
void wait_while(const std::atomic<uint32_t>& word, uint32_t value);
void wake_one(std::atomic<uint32_t>& word);

}  // namespace halfpixel::platform
