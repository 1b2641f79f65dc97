// Emscripten's std::atomic::wait polls, with ever longer sleeps.
#include "platform/waiting.hpp"

#include <emscripten/threading.h>

#include <cmath>

namespace halfpixel::platform {

void wait_while(const std::atomic<uint32_t>& word, uint32_t value) {
  while (word == value) emscripten_futex_wait(const_cast<std::atomic<uint32_t>*>(&word), value, INFINITY);
}

void wake_one(std::atomic<uint32_t>& word) { emscripten_futex_wake(&word, 1); }

}  // namespace halfpixel::platform
