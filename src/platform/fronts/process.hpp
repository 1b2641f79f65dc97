#pragma once

namespace halfpixel::platform {

// Has every process that is forked from now on call `function` first.
void call_in_forks(void (*function)());

// While one lives, a signal that would end the program waits. There may be only one at a time.
class WaitingSignals {
 public:
  WaitingSignals();
  WaitingSignals(const WaitingSignals&) = delete;
  WaitingSignals& operator=(const WaitingSignals&) = delete;
  ~WaitingSignals();
};

}  // namespace halfpixel::platform
