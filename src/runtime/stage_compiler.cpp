#include "runtime/stage_compiler.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <ranges>

#include "core/elements.hpp"
#include "halfpixel/error.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

constexpr size_t kMaxPlans = 16;
// Masks and position embeddings can make a plan large. Binding again is cheap, so such plans are not hoarded.
constexpr size_t kMaxSizedBytes = size_t{2} << 20U;
constexpr size_t kMaxTemplates = 8;
// Each wrong guess adds one. Padding that goes by each level's parity takes the most.
constexpr size_t kMaxExamples = 12;
// What a made-up example adds to each open length. Networks that halve an image five times want multiples of this.
constexpr int64_t kGrowth = 32;
constexpr int64_t kMostChannels = 4;

bool holds_integers(const Sized& input) { return input.value && is_integer(input.type.dtype); }

std::string pattern_of(std::span<const Sized> inputs) {
  std::string pattern;
  const auto note = [&](int64_t length) { pattern += length == 0 ? '0' : length == 1 ? '1' : 'n'; };
  for (const Sized& input : inputs) {
    std::ranges::for_each(input.type.shape, note);
    if (holds_integers(input) && input.value.size() == 1) note(read_integer(input.value, 0));
  }
  return pattern;
}

// Other inputs that the model will probably take too: each open length from `least` up is longer, as is each such count
// that decides a shape. Adding to them all keeps their differences, such as that between a mask and the past that it
// covers.
std::optional<std::vector<Sized>> made_up_example(const Graph& graph, std::vector<Sized> inputs, int64_t least) {
  bool differs = false;
  const auto grown = [&](int64_t length) {
    if (length < least || length > kMaxExtent) return length;
    differs = true;
    return length + kGrowth;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    Sized& input = inputs[i];
    if (holds_integers(input)) {
      input.value = input.value.clone();
      for (int64_t k = 0; std::cmp_less(k, input.value.size()); ++k)
        write_integer(input.value, k, grown(read_integer(input.value, k)));
    }
    const Shape& declared = graph.shape(graph.inputs[i]);
    for (size_t axis = 0; !input.value && axis < declared.size(); ++axis) {
      if (declared[axis] == kUnknown) input.type.shape[axis] = grown(input.type.shape[axis]);
    }
  }
  return differs ? std::optional(std::move(inputs)) : std::nullopt;
}

// A first photo is often square, and the next is not. Nothing if no input is a square whose width is open.
std::optional<std::vector<Sized>> widened(const Graph& graph, std::vector<Sized> inputs) {
  bool differs = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape& shape = inputs[i].type.shape;
    const Shape& declared = graph.shape(graph.inputs[i]);
    if (inputs[i].value || shape.size() < 3) continue;
    const bool is_channels_last = shape.size() == 4 && shape.back() <= kMostChannels;
    const size_t width = shape.size() - (is_channels_last ? 2 : 1);
    if (declared[width] != kUnknown || shape[width] != shape[width - 1] || shape[width] <= kGrowth) continue;
    shape[width] += kGrowth;
    differs = true;
  }
  return differs ? std::optional(std::move(inputs)) : std::nullopt;
}

// The most general comes first. Exporters often leave an image's channels open too, so the later ones leave short axes
// as they are.
std::vector<std::vector<Sized>> made_up_examples(const Graph& graph, const std::vector<Sized>& inputs) {
  std::vector<std::vector<Sized>> examples;
  for (const int64_t least : {int64_t{2}, kMostChannels + 1}) {
    const std::optional<std::vector<Sized>> longer = made_up_example(graph, inputs, least);
    if (!longer) break;
    if (!examples.empty() && std::ranges::equal(*longer, examples.back(), {}, &Sized::type, &Sized::type)) break;
    if (const std::optional<std::vector<Sized>> wider = widened(graph, *longer)) examples.push_back(*wider);
    examples.push_back(*longer);
  }
  return examples;
}

}  // namespace

bool Plan::suits(std::span<const Tensor> given) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [type, value] = inputs[i];
    if (given[i].shape() != type.shape) return false;
    if (value && std::memcmp(value.data(), given[i].data(), given[i].byte_size()) != 0) return false;
  }
  return true;
}

StageCompiler::Example StageCompiler::example_of(std::span<const Tensor> given) const {
  Example inputs;
  inputs.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i)
    inputs.push_back({type_of(given[i]), stage_.decides_shapes[i] ? given[i].clone() : Tensor()});
  return inputs;
}

Graph StageCompiler::specialize_for(std::span<const Tensor> given) const {
  return simplify(specialize(stage_.graph, example_of(given)));
}

std::shared_ptr<const Plan> StageCompiler::plan(const BackendList& backends, std::span<const Tensor> given) {
  {
    const std::scoped_lock lock(mutex_);
    const auto cached = std::ranges::find_if(
        plans_, [&](const auto& plan) { return plan->suits(given) && plan->backend_key == backends.key; });
    if (cached != plans_.end()) {
      std::rotate(cached, cached + 1, plans_.end());
      return plans_.back();
    }
  }
  make_room_for_a_plan();
  const auto plan = std::make_shared<Plan>(Plan{backends.key, example_of(given), {}, {}});
  if (const Host* host = backends.backends[0].backend->as_host()) compile_on_host(*host, given, *plan);
  if (!plan->executable) {
    ++compilations_;
    const Graph graph = specialize_for(given);
    for (const ValueId id : graph.outputs) plan->outputs.push_back(graph.type(id));
    Offloaded offloaded = offload_all(graph, backends, weights_);
    plan->executable = std::move(offloaded.executable);
    plan->placements = std::move(offloaded.placements);
  }
  weights_.finish_packing();
  const std::scoped_lock lock(mutex_);
  return plans_.emplace_back(plan);
}

// It comes before the new plan is made, which then takes the memory just freed while that is in the cache.
void StageCompiler::make_room_for_a_plan() {
  std::vector<std::shared_ptr<const Plan>> forgotten;  // Freed outside the lock.
  const std::scoped_lock lock(mutex_);
  size_t sized_bytes = 0;
  for (const auto& other : plans_) sized_bytes += other->sized_bytes;
  while (plans_.size() >= kMaxPlans || sized_bytes > kMaxSizedBytes) {
    sized_bytes -= plans_.front()->sized_bytes;
    forgotten.push_back(std::move(plans_.front()));
    plans_.erase(plans_.begin());
  }
}

// Leaves the plan without an executable if only compiling for these very inputs will do.
void StageCompiler::compile_on_host(const Host& host, std::span<const Tensor> given, Plan& plan) {
  const std::string key = plan.backend_key + pattern_of(plan.inputs);
  std::vector<std::shared_ptr<const Template>> candidates;
  {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(std::views::reverse(templates_), std::back_inserter(candidates),
                         [&](const auto& compiled) { return compiled->key == key; });
  }
  // Moves or adds a template to the end, as the most recently used.
  const auto keep = [&](const std::shared_ptr<const Template>& compiled,
                        const std::shared_ptr<const Template>& replaced) {
    std::shared_ptr<const Template> oldest;  // Freed outside the lock.
    const std::scoped_lock lock(mutex_);
    std::erase(templates_, replaced);
    std::erase(templates_, compiled);
    templates_.push_back(compiled);
    if (templates_.size() <= kMaxTemplates) return;
    oldest = std::move(templates_.front());
    templates_.erase(templates_.begin());
  };
  for (const auto& compiled : candidates) {
    if (bind(*compiled, given, plan)) return keep(compiled, nullptr);
  }

  const std::shared_ptr<const Template> latest = candidates.empty() ? nullptr : candidates.front();
  const auto binds_with = [&](std::vector<Example> examples, const std::shared_ptr<const Template>& replaced) {
    examples.push_back(plan.inputs);
    const std::shared_ptr<const Template> compiled = generalize(host, key, std::move(examples));
    if (compiled) keep(compiled, replaced);
    return compiled && bind(*compiled, given, plan);
  };
  // Some graphs never take more than one size at a time, so the tries grow rarer.
  const uint64_t failures = latest ? latest->failures : 0;
  if (failures == 0 || std::has_single_bit(failures)) {
    if (latest && latest->examples.size() < kMaxExamples && binds_with(latest->examples, latest)) return;
    for (const Example& made_up : made_up_examples(stage_.graph, plan.inputs)) {
      if (binds_with({made_up}, nullptr)) return;
    }
  }
  keep(std::make_shared<Template>(Template{key, {plan.inputs}, failures + 1}), failures > 0 ? latest : nullptr);
}

// Null if an example is invalid, or they differ in something that the passes must know.
std::shared_ptr<const StageCompiler::Template> StageCompiler::generalize(const Host& host, const std::string& key,
                                                                         std::vector<Example> examples) {
  ++compilations_;
  try {
    Graph graph = simplify(specialize(stage_.graph, examples));
    const std::shared_ptr<SizeProgram> sizes = graph.sizes;
    const auto compiled = std::make_shared<Template>(Template{key, std::move(examples), 0, sizes});
    for (const ValueId id : graph.outputs) compiled->outputs.push_back({graph.type(id), {}, -1, graph.values[id].slot});
    compiled->prepared = host.prepare(std::move(graph), weights_);
    sizes->finish();
    return compiled;
  } catch (const Error&) {
    return nullptr;
  }
}

bool StageCompiler::bind(const Template& compiled, std::span<const Tensor> given, Plan& plan) {
  const std::optional<SlotValues> values = compiled.prepared ? compiled.sizes->run(given) : std::nullopt;
  if (!values) return false;
  for (const Value& output : compiled.outputs)
    plan.outputs.push_back(output.slot == kNoSlot ? output.type : (*values)[output.slot].type);
  for (const Sized& slot : *values) plan.sized_bytes += slot.value ? slot.value.byte_size() : 0;
  plan.executable = compiled.prepared->bind(*values);
  return true;
}

}  // namespace halfpixel
