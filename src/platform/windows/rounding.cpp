// These take the place of MinGW's own, which round the largest number below a half up to 1. Quantising needs them
// exact.
#ifdef __MINGW32__

#include <cmath>

namespace {

// The difference is exact.
template <class Float>
Float away_on_ties(Float x) {
  const Float whole = std::trunc(x);
  return std::abs(x - whole) >= Float{0.5} ? whole + std::copysign(Float{1}, x) : whole;
}

}  // namespace

extern "C" {
float roundf(float x) { return away_on_ties(x); }
double round(double x) { return away_on_ties(x); }
long lroundf(float x) { return static_cast<long>(away_on_ties(x)); }
long lround(double x) { return static_cast<long>(away_on_ties(x)); }
long long llroundf(float x) { return static_cast<long long>(away_on_ties(x)); }
long long llround(double x) { return static_cast<long long>(away_on_ties(x)); }
}

#endif
