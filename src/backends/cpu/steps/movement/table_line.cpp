#include "backends/cpu/steps/movement/table_line.hpp"

#include <algorithm>
#include <cstring>

#include "core/integers.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kMinUses = 8;

// The fewest windows of `lanes` that hold all the sources of one vector, and start no later than `last_start`.
// It writes their starts, and returns how many there are.
int64_t cover(std::span<const int64_t> sources, int64_t last_start, int64_t* starts) {
  int64_t count = 0;
  for (int64_t covered = INT64_MIN;; covered = starts[count++] + std::ssize(sources)) {
    int64_t least = INT64_MAX;
    for (const int64_t source : sources) least = source >= covered ? std::min(least, source) : least;
    if (least == INT64_MAX) return count;
    starts[count] = std::min(least, last_start);
  }
}

}  // namespace

TableLine::TableLine(const Kernels& kernels, const Places& places, int64_t uses)
    : places_(places.elements.begin(), places.elements.end()),
      element_bytes_(places.element_bytes),
      cell_bytes_(places.cell_bytes) {
  if (uses < kMinUses) return;
  const bool has_words = element_bytes_ >= kFloatBytes && kernels.lanes * kFloatBytes > kBlockBytes;
  if (has_words && find_windows(kFloatBytes, kernels.lanes)) {
    permute_ = kernels.indexing->permute_words;
  } else if (!has_words && find_windows(1, kBlockBytes)) {
    permute_ = kernels.indexing->permute_bytes;
  }
}

// Windows stay between the line's first and last source, so they read nothing outside the tensor.
bool TableLine::find_windows(int64_t lane_bytes, int64_t lanes) {
  const int64_t in_cell = cell_bytes_ / lane_bytes;
  const int64_t in_element = element_bytes_ / lane_bytes;
  const int64_t length = std::ssize(places_) * in_cell;
  if (length < lanes) return false;
  std::vector<int64_t> sources(length);
  for (int64_t at = 0; const int32_t place : places_) {
    for (int64_t i = 0; i < in_cell; ++i) sources[at++] = place * in_element + i;
  }
  const auto [least, most] = std::ranges::minmax(sources);
  const int64_t last_start = most + 1 - lanes;
  if (last_start < least) return false;

  const int64_t vectors = ceil_div(length, lanes);
  const auto sources_of = [&](int64_t vector) {
    return std::span(sources).subspan(std::min(vector * lanes, length - lanes), lanes);
  };
  std::vector<int64_t> starts(vectors * lanes, least);
  for (int64_t vector = 0; vector < vectors; ++vector) {
    windows_ = std::max(windows_, cover(sources_of(vector), last_start, &starts[vector * lanes]));
    // A window costs about as much as picking two cells.
    if (windows_ > 1 && 2 * windows_ * in_cell > lanes) return false;
  }
  offsets_.resize(vectors * windows_);
  choices_ = Tensor::uninitialized(DType::kUint8, {std::ssize(offsets_) * lanes * lane_bytes});
  std::byte* choice = choices_.data();
  for (int64_t i = 0; i < std::ssize(offsets_); ++i) {
    const int64_t start = starts[i / windows_ * lanes + i % windows_];
    offsets_[i] = start * lane_bytes;
    for (const int64_t source : sources_of(i / windows_)) {
      const auto lane = static_cast<int32_t>(source >= start && source < start + lanes ? source - start : -1);
      *choice = static_cast<std::byte>(lane);
      if (lane_bytes > 1) std::memcpy(choice, &lane, sizeof lane);
      choice += lane_bytes;
    }
  }
  return true;
}

void TableLine::copy(const ByteRows& rows) const {
  if (permute_ == nullptr) return pick_cells(rows, {places_, element_bytes_, cell_bytes_});
  permute_(rows, {std::ssize(places_) * cell_bytes_, windows_, offsets_.data(), choices_.data()});
}

}  // namespace halfpixel::cpu
