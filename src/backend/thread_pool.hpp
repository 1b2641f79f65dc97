#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "core/cancellation.hpp"
#include "core/memory.hpp"

namespace halfpixel {

// Splits one job at a time among the calling thread and its workers. A worker spins for a moment after a job, since
// the next layer usually follows at once, and then sleeps.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls work(share) for each share below `shares`, which is at most threads(), and returns when all are done.
  // A share goes to the same thread each time, so that it finds its rows in its own cache, unless that thread is
  // slow to start: then the caller takes it. The first exception from any share is thrown once all have ended.
  template <class Work>
  void run(int shares, const Work& work) {
    const auto call = [](const void* erased, int share) { (*static_cast<const Work*>(erased))(share); };
    dispatch(shares, {&work, call, CancellationScope::current()});
  }

  // Cores differ, by design on a phone and by their neighbours on a server. So work is divided by each thread's recent
  // pace: this is the part of it that comes before a share.
  double start_of(int share, int shares) const;
  // Each thread tells, within a job, what part of the work took it how long. The caller learns from that after the job.
  void report(int share, double part, double seconds) { paces_[share].latest = {part, seconds}; }
  void learn(int shares);

 private:
  enum State : uint32_t { kIdle, kPosted, kRunning, kStopped };

  struct Job {
    const void* work = nullptr;
    void (*call)(const void* work, int share) = nullptr;
    Cancellation* cancellation = nullptr;
  };

  struct alignas(kAlignment) Worker {
    std::atomic<uint32_t> state = State::kIdle;
    Job job;
    std::thread thread;
  };

  struct alignas(kAlignment) Pace {
    std::pair<double, double> latest;
    alignas(kAlignment) double weight = 1;
  };

  void serve(Worker& worker, int share);
  void run_share(const Job& job, int share) noexcept;
  void dispatch(int shares, const Job& job);
  void stop();

  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Pace> paces_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace halfpixel
