// The k best of each row, with no heap and hardly a branch.
//
// Elements become int32 keys, of which the greatest is the best. A long row is dealt into 2k groups. At least k keys
// reach the k-th greatest of the groups' maxima, and about 1.4k usually do, so only those are put in order.
// Elements of 64 bits are rounded to make such keys, and those that pass are then sorted by their own values.
#include "ops/top_k.hpp"

#include "backends/cpu/steps/indexing/indexing.hpp"
#include "backends/cpu/steps/movement/cells.hpp"
#include "core/cancellation.hpp"
#include "core/elements.hpp"
#include "ops/sorting.hpp"

namespace halfpixel::cpu {
namespace {

// A longer row is searched in parts, each of which competes with the best so far. That bounds the scratch memory.
constexpr int64_t kPart = 1 << 17;

class TopKStep final : public Step {
 public:
  TopKStep(const Kernels& kernels, const TopK& op, const TensorType& x, int64_t k)
      : kernels_(*kernels.indexing),
        dtype_(x.dtype),
        bytes_(static_cast<int64_t>(size_of(dtype_))),
        flip_(op.largest ? 0 : -1),
        length_(x.shape.back()),
        k_(k),
        part_(std::min(length_, std::max(kPart, 8 * k))),
        room_(round_up(part_ + k, ShufflePiece::kMaxLanes) + ShufflePiece::kMaxLanes),
        groups_(round_up(2 * k, kernels.lanes)),
        most_ranked_(16 + 6 * kernels.lanes) {
    units = x.shape.element_count() / length_;
    scratch_bytes = room_ * static_cast<int64_t>(4 * sizeof(int32_t) + 2 * sizeof(SortItem));
    cycles = static_cast<double>(units * (length_ + 60 * k)) / 2;
  }

  void run(const Task& task) const override {
    auto* lists = reinterpret_cast<int32_t*>(task.scratch);
    const Scratch scratch = {
        lists, {lists + room_, lists + 2 * room_}, lists + 3 * room_, reinterpret_cast<SortItem*>(lists + 4 * room_)};
    for (int64_t row = task.units.begin; row < task.units.end; ++row) {
      const std::byte* x = task.inputs[0].data + row * length_ * bytes_;
      for (int64_t first = 0; first < length_; first += part_) search(x, first, scratch);
      // The part's keys are done with, so their list takes the positions.
      const std::span best(scratch.keys, k_);
      int64_t* positions = reinterpret_cast<int64_t*>(task.outputs[1].data) + row * k_;
      for (int64_t i = 0; i < k_; ++i) positions[i] = best[i] = scratch.kept.positions[scratch.order[i]];
      pick_cells({x, 0, task.outputs[0].data + row * k_ * bytes_, 0, 1}, {best, bytes_, bytes_});
    }
  }

 private:
  struct Scratch {
    int32_t* keys;
    KeyList kept;
    int32_t* order;   // Of the kept keys, best first.
    SortItem* items;  // Twice as many.
  };

  bool has_exact_keys() const { return bytes_ < 8; }

  // Orders the best of a row, up to the end of the part that starts at `first`.
  void search(const std::byte* row, int64_t first, const Scratch& scratch) const {
    const int64_t carried = first > 0 ? k_ : 0;
    if (first > 0) carry_best(scratch);
    const int64_t length = std::min(part_, length_ - first);
    make_keys(row + first * bytes_, length, scratch.keys);
    Scratch fresh = scratch;
    fresh.kept = {scratch.kept.keys + carried, scratch.kept.positions + carried};
    const int64_t enough = has_exact_keys() ? k_ : length;
    const int64_t found = kernels_.keep_keys(scratch.keys, length, floor_of(length, fresh), enough, fresh.kept);
    for (int64_t i = 0; first > 0 && i < found; ++i) fresh.kept.positions[i] += static_cast<int32_t>(first);
    has_exact_keys() ? order_by_keys(carried + found, scratch) : order_by_values(row, carried + found, scratch);
  }

  // Moves the k best to the front of the kept ones.
  void carry_best(const Scratch& scratch) const {
    checkpoint();
    for (int32_t* list : {scratch.kept.keys, scratch.kept.positions}) {
      for (int64_t i = 0; i < k_; ++i) scratch.keys[i] = list[scratch.order[i]];
      std::copy_n(scratch.keys, k_, list);
    }
  }

  // Pads them to whole vectors with the worst.
  void make_keys(const std::byte* x, int64_t length, int32_t* keys) const {
    if (dtype_ == DType::kInt32 || dtype_ == DType::kUint32) {
      const int32_t flip = dtype_ == DType::kInt32 ? flip_ : flip_ ^ INT32_MIN;
      const auto* words = reinterpret_cast<const int32_t*>(x);
      std::transform(words, words + length, keys, [flip](int32_t word) { return word ^ flip; });
    } else {
      auto* floats = reinterpret_cast<std::byte*>(keys);
      if (dtype_ != DType::kFloat32) convert_elements(dtype_, x, DType::kFloat32, floats, length);
      kernels_.float_keys(reinterpret_cast<const float*>(dtype_ == DType::kFloat32 ? x : floats), length, flip_, keys);
    }
    std::fill_n(keys + length, ShufflePiece::kMaxLanes, INT32_MIN);
  }

  // A key that at least k reach, or that all do.
  int32_t floor_of(int64_t length, const Scratch& scratch) const {
    if (length < 2 * groups_) return INT32_MIN;
    kernels_.group_maxima(scratch.keys, round_up(length, ShufflePiece::kMaxLanes), groups_, scratch.kept.keys);
    order_by_keys(groups_, scratch);
    return scratch.kept.keys[scratch.order[k_ - 1]];
  }

  void order_by_keys(int64_t count, const Scratch& scratch) const {
    if (count <= most_ranked_) {
      auto* ranks = reinterpret_cast<int32_t*>(scratch.items);
      kernels_.rank_keys(scratch.kept.keys, count, ranks);
      for (int32_t i = 0; i < count; ++i) scratch.order[ranks[i]] = i;
      return;
    }
    for (int32_t i = 0; i < count; ++i)
      scratch.items[i] = {static_cast<uint64_t>(INT32_MAX - int64_t{scratch.kept.keys[i]}), i};
    order_items(count, scratch);
  }

  void order_by_values(const std::byte* x, int64_t count, const Scratch& scratch) const {
    const auto flip = static_cast<uint64_t>(int64_t{~flip_});
    for (int32_t i = 0; i < count; ++i)
      scratch.items[i] = {sort_key(dtype_, x + scratch.kept.positions[i] * bytes_) ^ flip, i};
    order_items(count, scratch);
  }

  void order_items(int64_t count, const Scratch& scratch) const {
    const std::span<const SortItem> sorted = sort_by_key({scratch.items, static_cast<size_t>(2 * count)});
    for (int64_t i = 0; i < k_; ++i) scratch.order[i] = sorted[i].position;
  }

  const IndexKernels& kernels_;
  DType dtype_;
  int64_t bytes_;
  int32_t flip_;
  int64_t length_;
  int64_t k_;
  int64_t part_;
  int64_t room_;  // In each list.
  int64_t groups_;
  int64_t most_ranked_;  // More keys are quicker to sort.
};

}  // namespace

bool lower_top_k(Lowering& lowering, const Node& node) {
  const TensorType& x = lowering.graph.type(node.inputs[0]);
  const int64_t k = lowering.graph.shape(node.outputs[0]).back();
  auto step = std::make_unique<TopKStep>(*lowering.machine.kernels, *node.op.as<TopK>(), x, k);
  step->inputs = {lowering.read(node.inputs[0], kDenseExact)};
  step->outputs = {lowering.write(node.outputs[0], kDense), lowering.write(node.outputs[1], kDense)};
  lowering.emit(std::move(step), node, "select");
  return true;
}

}  // namespace halfpixel::cpu
