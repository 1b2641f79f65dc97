#include "progress.hpp"

#include <cmath>
#include <cstdio>
#include <string>

#include "platform/fronts/output.hpp"

namespace halfpixel::cli {

Progress::Progress(size_t total) : total_(total), is_shown_(total > 1 && platform::is_terminal(stderr)) {}

void Progress::show(size_t done) const {
  if (!is_shown_) return;
  constexpr size_t kWidth = 24;
  std::string line = fmt::format("\r[{:<{}}] {}/{}", std::string(kWidth * done / total_, '#'), kWidth, done, total_);
  if (done > 0) {
    const double each = stopwatch_.elapsed_ms() / 1000 / static_cast<double>(done);
    const int64_t seconds = std::llround(each * static_cast<double>(total_ - done));
    line += fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
  }
  std::fputs(line.c_str(), stderr);
}

void Progress::hide() const {
  if (is_shown_) std::fputs("\r\x1b[K", stderr);
}

}  // namespace halfpixel::cli
