#include "core/limits.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <utility>

#include "core/error.hpp"
#include "core/globals.hpp"
#include "platform/resources.hpp"

namespace halfpixel {
namespace {

struct Facts {
  std::string_view name;
  const char* variable;
  int64_t usual;
  int64_t most;
  int64_t bytes_each = 0;  // If not 0, the default is no more than fit in the process's memory at this size.
};

// Sums of a few such sizes do not overflow.
constexpr int64_t kVast = int64_t{1} << 48;
// No two addresses in one block can be further apart, which matters where they have 32 bits.
constexpr int64_t kLargestBlock = std::min<int64_t>(kVast - 1, PTRDIFF_MAX) + 1;

// In the order of Limit. Nesting is bounded by the stack, and nodes by their 32-bit indices.
// A photo takes 8 bytes a pixel as it is decoded, twice if it is turned, and 4 afterwards.
constexpr std::array<Facts, kLimitCount> kLimits = {{
    {"nodes", "HALFPIXEL_MAX_NODES", 1 << 20, 1 << 24, 2048},
    {"nesting", "HALFPIXEL_MAX_NESTING", 32, 256},
    {"tensor_bytes", "HALFPIXEL_MAX_TENSOR_BYTES", int64_t{16} << 30, kLargestBlock, 1},
    {"working_bytes", "HALFPIXEL_MAX_WORKING_BYTES", kVast, kLargestBlock, 1},
    {"folded_bytes", "HALFPIXEL_MAX_FOLDED_BYTES", int64_t{1} << 30, kVast, 2},
    {"photo_pixels", "HALFPIXEL_MAX_PHOTO_PIXELS", 250'000'000, kMaxElements, 20},  // Above a 200-megapixel phone's.
    {"memory_bytes", "HALFPIXEL_MAX_MEMORY_BYTES", kVast, kVast, 1},
}};

const Facts& facts_of(Limit which) { return kLimits.at(static_cast<size_t>(which)); }

int64_t default_value(const Facts& facts) {
  constexpr int64_t kMebibyte = 1 << 20;
  static const int64_t capacity = std::max(platform::memory_budget().capacity / kMebibyte, int64_t{1}) * kMebibyte;
  return facts.bytes_each == 0 ? facts.usual : std::min({facts.usual, facts.most, capacity / facts.bytes_each});
}

std::optional<int64_t> from_environment(const Facts& facts) {
  const char* given = std::getenv(facts.variable);
  const std::string_view digits = given != nullptr ? given : "";
  if (digits.empty()) return std::nullopt;
  int64_t value = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(given, end, value).ptr == end && value >= 1 && value <= facts.most) return value;
  throw invalid("{} is {}", facts.variable, quote(digits))
      .remedy(text("give a whole number from 1 to {}, in digits alone", facts.most));
}

}  // namespace

int64_t limit(Limit which) {
  const Facts& facts = facts_of(which);
  std::atomic<int64_t>& value = globals().limits[static_cast<size_t>(which)];
  if (int64_t unset = 0; value == 0) {
    const std::optional<int64_t> chosen = from_environment(facts);
    if (chosen && which == Limit::kMemoryBytes) globals().is_memory_limit_chosen = true;
    value.compare_exchange_strong(unset, chosen ? *chosen : default_value(facts));
  }
  return value;
}

void set_limit(Limit which, int64_t value) {
  const Facts& facts = facts_of(which);
  if (value < 1 || value > facts.most)
    throw invalid("the limit on {} must be from 1 to {}, got {}", facts.name, facts.most, value);
  globals().limits[static_cast<size_t>(which)] = value;
  if (which == Limit::kMemoryBytes) globals().is_memory_limit_chosen = true;
}

Limit limit_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Facts& facts : kLimits) {
    if (facts.name == name) return static_cast<Limit>(names.size());
    names.emplace_back(facts.name);
  }
  throw invalid("there is no limit on {}", quote(name)).remedy(text("name one of {}", join(names)));
}

std::string or_raise(Limit which) { return text("or raise {}", facts_of(which).variable); }

std::string in_binary_units(int64_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB"};
  size_t unit = 0;
  for (; unit + 1 < kUnits.size() && bytes % 1024 == 0; bytes /= 1024) ++unit;
  return text("{} {}", bytes, kUnits[unit]);
}

void check_node_count(size_t nodes) {
  if (std::cmp_less_equal(nodes, limit(Limit::kNodes))) return;
  throw over_limit("has a graph of more than {} nodes", limit(Limit::kNodes))
      .remedy("split the model, " + or_raise(Limit::kNodes));
}

}  // namespace halfpixel
