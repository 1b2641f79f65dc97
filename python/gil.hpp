#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace halfpixel::python {

// Releases the GIL while it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  // At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack, which would abort
  // the process here. Later ones leave the thread waiting, and so does this.
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(24));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

}  // namespace halfpixel::python
