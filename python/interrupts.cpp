#include "interrupts.hpp"
#include "platform/fronts/process.hpp"

#include <chrono>
#include <utility>

namespace halfpixel::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

// Asking takes the GIL, which may mean waiting for another thread to give it up.
constexpr std::chrono::milliseconds kTimeBetweenQuestions(40);

unsigned long main_thread = 0;  // The only one that handles signals.
thread_local PyObject* stop_test = nullptr;

}  // namespace

void note_main_thread() {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  platform::call_in_forks([] { main_thread = PyThread_get_thread_ident(); });
}

bool is_interrupted() {
  thread_local Clock::time_point next;
  if ((stop_test == nullptr && PyThread_get_thread_ident() != main_thread) || Clock::now() < next) return false;
  next = Clock::now() + kTimeBetweenQuestions;
  const nb::gil_scoped_acquire acquire;
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return stop_test != nullptr && nb::bool_(nb::handle(stop_test)());
  } catch (const nb::python_error& raised) {
    nb::module_::import_("halfpixel._errors").attr("remember_interrupt")(raised.value());
    return true;
  }
}

StopWhen::StopWhen(nb::handle should_stop)
    : outer_(std::exchange(stop_test, should_stop.is_none() ? nullptr : should_stop.ptr())) {}

StopWhen::~StopWhen() { stop_test = outer_; }

}  // namespace halfpixel::python
