#include <array>

#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

class ShuffleStep final : public Step {
 public:
  ShuffleStep(Lowering& lowering, const ChannelMap& map, const Port& to, FloatFormat format)
      : kernels_(format.kernels_for(lowering.machine, map.size())),
        in_cell_(format.channels_in_cell()),
        lanes_(kernels_.lanes * in_cell_) {
    const std::vector<ValueId> sources = map.sources();
    for (const ValueId id : sources) {
      inputs.push_back(lowering.read(id, kStrided, format));
      inputs.back().width = to.width;
    }
    outputs = {to};
    for (int64_t first = 0; first < map.size(); first += lanes_) {
      starts_.push_back(static_cast<int32_t>(pieces_.size()));
      for (int64_t lane = 0; lane < std::min(lanes_, map.size() - first); ++lane) {
        const ChannelSource& wanted = map.channels[first + lane];
        if (wanted.value != kAbsent)
          take(lane, static_cast<int32_t>(std::ranges::find(sources, wanted.value) - sources.begin()), wanted.channel);
      }
    }
    starts_.push_back(static_cast<int32_t>(pieces_.size()));
    units = map.pixels / to.width;
    units_are_rows = true;
    cycles = static_cast<double>(map.pixels) * static_cast<double>(2 * (pieces_.size() + starts_.size()));
  }

  void run(const Task& task) const override {
    for_each_run(*this, task, [&](Interval rows) {
      std::array<Pixels, kMaxPorts> sources;
      for (size_t i = 0; i < inputs.size(); ++i) sources[i] = task.inputs[i].pixels(rows.begin);
      const View& out = task.outputs[0];
      kernels_.shuffle({sources.data(), pieces_.data(), starts_.data()},
                       {out.row(rows.begin), out.stride, rows.size() * out.width, outputs[0].channels});
    });
  }

 private:
  // Serves a lane of the present vector from a piece that already covers the channel, or from a new one.
  void take(int64_t lane, int32_t source, int32_t channel) {
    const auto cell = static_cast<int32_t>(channel / in_cell_);
    auto piece = std::find_if(pieces_.begin() + starts_.back(), pieces_.end(), [&](const ShufflePiece& known) {
      return known.source == source && cell >= known.offset && cell < known.offset + kernels_.lanes;
    });
    if (piece == pieces_.end()) {
      piece = pieces_.insert(piece, {.source = source, .offset = cell});
      std::ranges::fill(piece->bytes, -1);
    }
    const int64_t size = kFloatBytes / in_cell_;
    for (int64_t i = 0; i < size; ++i)
      piece->bytes[lane * size + i] = static_cast<int8_t>((channel - piece->offset * in_cell_) * size + i);
  }

  const Kernels& kernels_;
  int64_t in_cell_;  // These two count channels.
  int64_t lanes_;
  std::vector<ShufflePiece> pieces_;
  std::vector<int32_t> starts_;
};

}  // namespace

std::unique_ptr<Step> make_shuffle(Lowering& lowering, const ChannelMap& map, const Port& to, FloatFormat format) {
  return std::make_unique<ShuffleStep>(lowering, map, to, format);
}

}  // namespace halfpixel::cpu
