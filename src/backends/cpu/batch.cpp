#include "backends/cpu/batch.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "backend/arena.hpp"
#include "core/integers.hpp"
#include "core/memory.hpp"
#include "graph/sizes.hpp"

namespace halfpixel::cpu {
namespace {

// Inputs and outputs together. A run allocates nothing, so their views are on the stack.
constexpr size_t kMaxTensors = 32;

class ItemByItem final : public Executable {
 public:
  ItemByItem(std::unique_ptr<Executable> for_one_item, int64_t items) : one_(std::move(for_one_item)), items_(items) {}

  size_t arena_bytes(int threads) const override {
    const size_t when_dealt = threads <= items_ ? addressable(threads * bytes_for_one_thread()) : 0;
    return std::max(one_->arena_bytes(threads), when_dealt);
  }

  std::vector<StepProfile> steps() const override {
    std::vector<StepProfile> steps = one_->steps();
    for (StepProfile& step : steps) {
      step.kernel += ", item by item";
      step.multiply_adds *= items_;
      if (!step.shape.empty()) step.shape[0] *= items_;
    }
    return steps;
  }

  // The items that are left over when each thread has had as many are run by all threads together.
  void run(const RunContext& context) const override {
    const int threads = context.pool.threads();
    const int64_t dealt = items_ / threads * threads;
    if (dealt > 0) deal(context, dealt);
    for (int64_t item = dealt; item < items_; ++item) run_item(context, item);
  }

 private:
  int64_t bytes_for_one_thread() const { return round_up(static_cast<int64_t>(one_->arena_bytes(1)), kAlignment); }

  void deal(const RunContext& context, int64_t count) const {
    std::atomic<int64_t> next = 0;
    context.pool.run(context.pool.threads(), [&](int share) {
      const RunContext own{context.inputs, context.outputs, context.arena + share * bytes_for_one_thread(), no_workers_,
                           share == 0 ? context.step_ms : std::span<double>()};
      for (int64_t item = next++; item < count; item = next++) run_item(own, item);
    });
  }

  void run_item(const RunContext& context, int64_t item) const {
    checkpoint();
    const auto part = [&](const Tensor& whole) {
      Shape shape = whole.shape();
      shape[0] /= items_;
      return Tensor::view(whole.dtype(), shape,
                          const_cast<std::byte*>(whole.data()) + whole.byte_size() / items_ * item);
    };
    std::array<Tensor, kMaxTensors> parts;
    const std::span inputs = std::span(parts).first(context.inputs.size());
    const std::span outputs = std::span(parts).last(context.outputs.size());
    std::ranges::transform(context.inputs, inputs.begin(), part);
    std::ranges::transform(context.outputs, outputs.begin(), part);
    one_->run({inputs, outputs, context.arena, context.pool, context.step_ms});
  }

  std::unique_ptr<Executable> one_;
  int64_t items_;
  mutable ThreadPool no_workers_{1};  // Nothing changes in a pool of one, so any threads may share it.
};

class PreparedItems final : public PreparedGraph {
 public:
  PreparedItems(std::unique_ptr<PreparedGraph> for_one_item, const Graph& whole)
      : one_(std::move(for_one_item)), first_input_(whole.values[whole.inputs[0]]) {}

  std::unique_ptr<Executable> bind(const SlotValues& values) const override {
    const TensorType& batch = first_input_.slot == kNoSlot ? first_input_.type : values[first_input_.slot].type;
    return std::make_unique<ItemByItem>(one_->bind(values), batch.shape[0]);
  }

 private:
  std::unique_ptr<PreparedGraph> one_;
  Value first_input_;
};

}  // namespace

bool pays_item_by_item(const Graph& graph, int64_t cache_bytes) {
  if (graph.inputs.empty() || graph.inputs.size() + graph.outputs.size() > kMaxTensors) return false;
  const Shape& first = typical_shape(graph, graph.inputs[0]);
  if (first.empty() || first[0] < 2) return false;
  int64_t weights = 0;
  int64_t spilled = 0;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const auto bytes = static_cast<int64_t>(TensorType{graph.dtype(id), typical_shape(graph, id)}.byte_size());
    if (graph.constant(id) != nullptr) {
      weights += bytes;
    } else if (bytes > cache_bytes / 4) {
      spilled += bytes;
    }
  }
  // Each item also costs a call of every step, which a short row of a matrix does not repay.
  return spilled / first[0] > std::max(weights, cache_bytes / 16);
}

std::unique_ptr<PreparedGraph> item_by_item(std::unique_ptr<PreparedGraph> for_one_item, const Graph& whole) {
  return std::make_unique<PreparedItems>(std::move(for_one_item), whole);
}

}  // namespace halfpixel::cpu
