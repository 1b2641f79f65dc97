#include "backend/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <span>

#include "core/error.hpp"
#include "platform/cores.hpp"
#include "platform/processor.hpp"
#include "platform/waiting.hpp"

namespace halfpixel {
namespace {

using Clock = std::chrono::steady_clock;

// Longer than the serial steps between two parallel ones, and far shorter than a camera's frame.
constexpr std::chrono::microseconds kSpinTime(200);

// Waits about a microsecond for `done`, and then lets a thread that shares this core run.
template <class Done>
bool spin_briefly(const Done& done) {
  for (int i = 0; i < 128; ++i) {
    if (done()) return true;
    platform::spin_hint();
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : paces_(std::max(threads, 1)) {
  workers_.reserve(paces_.size());
  // Workers keep to the big cores, if there are enough for all the threads. The caller's thread is not ours to move.
  const std::vector<int> cores = threads > 1 ? platform::big_cores().ids_for(threads) : std::vector<int>();
  try {
    for (int share = 1; share < threads; ++share) {
      auto worker = std::make_unique<Worker>();
      worker->thread = std::thread([this, own = worker.get(), share, cores] {
        if (!cores.empty()) platform::keep_thread_to(cores);
        serve(*own, share);
      });
      workers_.push_back(std::move(worker));
    }
  } catch (const std::exception& error) {
    stop();
    throw over_limit("cannot start {} threads ({})", threads, error.what()).remedy("ask for fewer");
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  for (const auto& worker : workers_) {
    worker->state = State::kStopped;
    platform::wake_one(worker->state);
    worker->thread.join();
  }
}

double ThreadPool::start_of(int share, int shares) const {
  double before = 0;
  double all = 0;
  for (int i = 0; i < shares; ++i) {
    if (i == share) before = all;
    all += paces_[i].weight;
  }
  return share == shares ? 1 : before / all;
}

// A running mean over the last few milliseconds, in which no one job counts for much: it may have been interrupted.
void ThreadPool::learn(int shares) {
  constexpr double kMemorySeconds = 2e-3;
  double rates = 0;
  double weights = 0;
  double shortest = kMemorySeconds / 8;
  for (const Pace& pace : std::span(paces_).first(shares)) {
    const auto [part, seconds] = pace.latest;
    if (part <= 0 || seconds <= 0) return;
    rates += part / seconds;
    weights += pace.weight;
    shortest = std::min(shortest, seconds);
  }
  for (Pace& pace : std::span(paces_).first(shares)) {
    const double shown = std::clamp(pace.latest.first / pace.latest.second / rates * weights, 0.25, 4.0);
    pace.weight += (shown - pace.weight) * shortest / kMemorySeconds;
  }
}

void ThreadPool::serve(Worker& worker, int share) {
  const auto is_called = [&] { return worker.state.load(std::memory_order_relaxed) != State::kIdle; };
  while (true) {
    const Clock::time_point deadline = Clock::now() + kSpinTime;
    while (!spin_briefly(is_called)) {
      if (Clock::now() > deadline) platform::wait_while(worker.state, State::kIdle);
    }
    uint32_t seen = State::kPosted;
    if (worker.state.compare_exchange_strong(seen, State::kRunning)) {
      const CancellationScope scope(worker.job.cancellation);
      run_share(worker.job, share);
      worker.state.store(State::kIdle, std::memory_order_release);
    } else if (seen == State::kStopped) {
      return;
    }
  }
}

void ThreadPool::run_share(const Job& job, int share) noexcept {
  try {
    job.call(job.work, share);
  } catch (...) {
    if (!has_failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void ThreadPool::dispatch(int shares, const Job& job) {
  for (int share = 1; share < shares; ++share) {
    Worker& worker = *workers_[share - 1];
    worker.job = job;
    worker.state = State::kPosted;
    platform::wake_one(worker.state);
  }
  run_share(job, 0);
  for (int share = 1; share < shares; ++share) {
    uint32_t posted = State::kPosted;
    if (workers_[share - 1]->state.compare_exchange_strong(posted, State::kIdle)) run_share(job, share);
  }
  for (int share = 1; share < shares; ++share) {
    const auto is_done = [&] { return workers_[share - 1]->state.load(std::memory_order_acquire) == State::kIdle; };
    while (!spin_briefly(is_done)) {
    }
  }
  if (!has_failed_.load(std::memory_order_relaxed)) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace halfpixel
