#include "backends/cpu/steps/panels.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace halfpixel::cpu {

PanelSplit::PanelSplit(int64_t outputs, int64_t lanes, int64_t most_vectors, int64_t vector_bytes, int64_t cache_bytes)
    : outputs_(outputs), lanes_(lanes) {
  const int64_t vectors = ceil_div(outputs, lanes);
  // Every tile of pixels reads the whole panel, so a very deep one is made narrower to stay in the cache.
  count_ = ceil_div(vectors, std::clamp<int64_t>(cache_bytes / 2 / vector_bytes, 2, most_vectors));
  vectors_each_ = vectors / count_;
  wider_panels_ = vectors % count_;
}

std::string PanelSplit::form() const { return text("panels {} {} {}", lanes_, outputs_, count_); }

Panels::Panels(const Kernels& kernels, int64_t outputs, int64_t depth, int64_t cache_bytes)
    : PanelSplit(outputs, kernels.lanes, kernels.panel_vectors,
                 depth * kernels.lanes * static_cast<int64_t>(sizeof(float)), cache_bytes),
      kernels_(&kernels),
      depth_(depth) {}

double Panels::cycles(int64_t pixels) const {
  // Two multiply-adds a cycle; with few pixels, a vector of weights every four cycles from far off.
  return static_cast<double>(floats() / kernels_->lanes) * (static_cast<double>(pixels) / 2 + 4) +
         static_cast<double>(pixels * 4 * count());
}

void Panels::pack(MatrixSource source, int64_t panel, float* to) const {
  const Interval own = outputs(panel);
  const int64_t width = round_up(own.size(), kernels_->lanes);
  // The spare lanes repeat the last output; their results are never stored.
  std::array<int32_t, 4 * ShufflePiece::kMaxLanes> indices;
  for (int64_t n = 0; n < width; ++n)
    indices[n] = static_cast<int32_t>(std::min(n, own.size() - 1) * source.output_step);
  kernels_->gather({source.data + own.begin * source.output_step, source.depth_step}, indices.data(),
                   {to, width, depth_, width});
}

void Panels::pack(MatrixSource source, float* to) const {
  for (int64_t panel = 0; panel < count(); ++panel) pack(source, panel, to + offset(panel));
}

void Panels::multiply(MatrixArgs args, const Output& out, Interval panels) const {
  if (count() == 1) return kernels_->matrix(args, out);
  const float* weights = args.weights;
  const float* bias = args.bias;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
    const Interval own = outputs(panel);
    args.weights = weights + offset(panel);
    args.bias = bias != nullptr ? bias + own.begin : nullptr;
    kernels_->matrix(args, out.part(0, out.pixels, own.begin, own.size()));
  }
}

}  // namespace halfpixel::cpu
