#include "backend/pipeline.hpp"

#include <algorithm>
#include <map>

#include "backend/arena.hpp"
#include "core/integers.hpp"
#include "core/memory.hpp"
#include "ops/reshape.hpp"

namespace halfpixel {

PipelineWiring::PipelineWiring(const Graph& graph, std::span<const PartWiring> parts) {
  std::map<ValueId, Place> places;
  for (size_t i = 0; i < graph.inputs.size(); ++i) places.emplace(graph.inputs[i], Place{Place::Kind::kInput, i});
  // A result that is an output of the graph is made in the caller's tensor.
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (graph.producer(graph.outputs[i]) != nullptr) places.emplace(graph.outputs[i], Place{Place::Kind::kOutput, i});
  }
  const auto place_of = [&](ValueId id) {
    const auto [entry, is_new] = places.emplace(id, Place{Place::Kind::kPassing, passing_.size()});
    if (is_new) passing_.push_back({graph.values[id], std::ssize(parts_)});
    if (entry->second.kind == Place::Kind::kPassing) passing_[entry->second.index].last_part = std::ssize(parts_);
    return entry->second;
  };
  for (const PartWiring& part : parts) {
    std::vector<Place> tensors;
    std::ranges::transform(part.inputs, std::back_inserter(tensors), place_of);
    std::ranges::transform(part.outputs, std::back_inserter(tensors), place_of);
    most_tensors_ = std::max(most_tensors_, tensors.size());
    parts_.push_back({std::move(tensors), part.inputs.size()});
  }
  std::ranges::transform(graph.outputs, std::back_inserter(outputs_), place_of);
}

// The arena holds the handles of one part's tensors, then what passes between parts, and then the parts' own memory.
class Pipeline final : public Executable {
 public:
  Pipeline(std::shared_ptr<const PipelineWiring> wiring, std::vector<std::shared_ptr<const Executable>> parts,
           std::shared_ptr<const SlotValues> values)
      : wiring_(std::move(wiring)), parts_(std::move(parts)), values_(std::move(values)) {
    std::vector<Lifetime> blocks;
    blocks.reserve(wiring_->passing_.size());
    for (const auto& [value, first, last] : wiring_->passing_)
      blocks.push_back({elements_of(value) ? 0 : static_cast<int64_t>(sized_type(value).byte_size()), first, last});
    handle_bytes_ = round_up(static_cast<int64_t>(wiring_->most_tensors_ * sizeof(Tensor)), kAlignment);
    arena_ = plan_arena(blocks);
  }

  size_t arena_bytes(int threads) const override {
    size_t most = 0;
    for (const auto& part : parts_) most = std::max(most, part->arena_bytes(threads));
    return addressable(own_bytes() + static_cast<int64_t>(most));
  }

  std::vector<StepProfile> steps() const override {
    std::vector<StepProfile> steps;
    for (const auto& part : parts_) std::ranges::move(part->steps(), std::back_inserter(steps));
    return steps;
  }

  void run(const RunContext& context) const override {
    std::span<double> step_ms = context.step_ms;
    for (size_t i = 0; i < parts_.size(); ++i) {
      const PipelineWiring::Part& part = wiring_->parts_[i];
      // They are views, which own nothing and so need no destructor.
      const std::span tensors(reinterpret_cast<Tensor*>(context.arena), part.tensors.size());
      for (size_t k = 0; k < tensors.size(); ++k) new (&tensors[k]) Tensor(view_of(part.tensors[k], context));
      const size_t timed = step_ms.empty() ? 0 : parts_[i]->steps().size();
      checkpoint();
      parts_[i]->run({tensors.first(part.input_count), tensors.subspan(part.input_count), context.arena + own_bytes(),
                      context.pool, step_ms.first(timed)});
      step_ms = step_ms.subspan(timed);
    }
    // What is left: an output that is an input or a constant, or repeats another.
    for (size_t i = 0; i < wiring_->outputs_.size(); ++i) {
      const PipelineWiring::Place& place = wiring_->outputs_[i];
      if (place.kind != Kind::kOutput || place.index != i) copy_tensor(view_of(place, context), context.outputs[i]);
    }
  }

 private:
  using Kind = PipelineWiring::Place::Kind;

  int64_t own_bytes() const { return handle_bytes_ + round_up(arena_.bytes, kAlignment); }

  const TensorType& sized_type(const Value& value) const {
    return value.slot == kNoSlot ? value.type : (*values_)[value.slot].type;
  }
  const Tensor& elements_of(const Value& value) const {
    return value.slot == kNoSlot ? value.constant : (*values_)[value.slot].value;
  }

  Tensor view_of(const PipelineWiring::Place& place, const RunContext& context) const {
    const auto view = [](const Tensor& tensor) {
      return Tensor::view(tensor.dtype(), tensor.shape(), const_cast<std::byte*>(tensor.data()));
    };
    if (place.kind == Kind::kInput) return view(context.inputs[place.index]);
    if (place.kind == Kind::kOutput) return view(context.outputs[place.index]);
    const Value& value = wiring_->passing_[place.index].value;
    if (elements_of(value)) return view(elements_of(value));
    const TensorType& type = sized_type(value);
    return Tensor::view(type.dtype, type.shape, context.arena + handle_bytes_ + arena_.offsets[place.index]);
  }

  std::shared_ptr<const PipelineWiring> wiring_;
  std::vector<std::shared_ptr<const Executable>> parts_;
  std::shared_ptr<const SlotValues> values_;
  ArenaPlan arena_;
  int64_t handle_bytes_;
};

std::unique_ptr<Executable> make_pipeline(std::shared_ptr<const PipelineWiring> wiring,
                                          std::vector<std::shared_ptr<const Executable>> parts,
                                          std::shared_ptr<const SlotValues> values) {
  return std::make_unique<Pipeline>(std::move(wiring), std::move(parts), std::move(values));
}

}  // namespace halfpixel
