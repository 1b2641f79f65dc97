#include "micro/packing.hpp"

namespace halfpixel::micro {

Columns::Columns(const Target& chosen, int64_t column_length)
    : target(chosen),
      length(column_length),
      pitch(round_up(length, kWordBytes)),
      depth(round_up(length, target.depth_multiple)) {}

int64_t Columns::scratch_bytes(int64_t pixels) const {
  return (pixels - 1) * pitch + depth + (target.widens_columns ? 2 * pixels * depth : 0);
}

void Columns::pack(int64_t channels, const std::function<int64_t(int64_t, int64_t)>& weight,
                   std::vector<int8_t>& to) const {
  const int64_t start = std::ssize(to);
  const int64_t step = target.step;
  to.resize(start + round_up(channels, target.panel) * depth);
  for (int64_t o = 0; o < channels; ++o) {
    for (int64_t k = 0; k < length; ++k) {
      to[start + o / 2 * 2 * depth + (k / step * 2 + o % 2) * step + k % step] = static_cast<int8_t>(weight(o, k));
    }
  }
}

void pack_panels(const Target& target, int64_t length, int64_t channels,
                 const std::function<int64_t(int64_t, int64_t)>& weight, std::vector<int8_t>& to) {
  const int64_t start = std::ssize(to);
  const int64_t step = target.step;
  const int64_t depth = round_up(length, step);
  to.resize(start + round_up(channels, kPanelChannels) * depth);
  for (int64_t o = 0; o < channels; ++o) {
    const int64_t lane = o % kPanelChannels;
    const int64_t raised_by = target.pairs_channels && lane % 2 == 0 ? 128 : 0;
    for (int64_t k = 0; k < length; ++k) {
      const int64_t along = k % step;
      const int64_t paired = lane / 2 * 8 + along % 2 * 4 + along / 2 * 2 + lane % 2;
      const int64_t within_step = target.pairs_channels ? paired : lane * step + along;
      to[start + (o - lane) * depth + (k - along) * kPanelChannels + within_step] =
          static_cast<int8_t>(weight(o, k) + raised_by);
    }
  }
}

int64_t vector_overrun(const Target& target, int64_t length) {
  return target.pairs_channels ? round_up(length, kWordBytes) - length : 0;
}

}  // namespace halfpixel::micro
