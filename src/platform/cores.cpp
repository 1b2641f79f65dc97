#include "platform/cores.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#include "platform/system.hpp"

namespace halfpixel::platform {
namespace {

Cluster describe(std::vector<int> allowed) {
  if (allowed.empty()) {
    allowed.resize(std::max(std::thread::hardware_concurrency(), 1U));
    std::iota(allowed.begin(), allowed.end(), 0);
  }
  Cluster cluster = big_among(allowed);
  if (cluster.cache_bytes <= 0) cluster.cache_bytes = 512 << 10;
  return cluster;
}

}  // namespace

Cluster big_cores() {
  // Few programs ever change their mask, so the answer for the first one is kept. It is never destroyed, since another
  // thread may start a session while the process exits.
  struct Answer {
    std::vector<int> allowed;
    Cluster big;
  };
  const std::vector<int> allowed = allowed_cores();
  static const Answer& first = *new Answer{allowed, describe(allowed)};
  return allowed == first.allowed ? first.big : describe(allowed);
}

}  // namespace halfpixel::platform
