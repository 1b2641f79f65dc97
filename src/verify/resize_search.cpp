#include "verify/resize_search.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"
#include "graph/rewriter.hpp"
#include "ops/resize_match.hpp"
#include "verify/runs.hpp"

namespace halfpixel {
namespace {

// Each is a run of the whole model, so a model with more has only all of them changed at once.
constexpr size_t kMostTriedAlone = 16;

using Change = std::function<void(Resize&)>;

template <auto Member, class... Values>
void add_settings(std::vector<Change>& changes, Values... values) {
  (changes.push_back([values](Resize& op) { op.*Member = values; }), ...);
}

struct Changes {
  std::vector<Change> single;
  std::vector<Change> combined;
};

// What runtimes really get wrong: the transform or the filter, alone or with one more setting.
Changes likely_changes() {
  using enum Resize::Transform;
  using enum Resize::Filter;
  using enum Resize::Tie;
  Changes changes;
  std::vector<Change>& single = changes.single;
  add_settings<&Resize::transform>(single, kAsymmetric, kHalfPixel, kAlignCorners, kCentre);
  add_settings<&Resize::filter>(single, kNearest, kLinear, kCubic);
  const size_t major = single.size();
  add_settings<&Resize::tie>(single, kFloor, kHalfDown, kHalfUp, kCeil);
  add_settings<&Resize::cubic_a>(single, -0.5F, -0.75F);
  add_settings<&Resize::antialias>(single, false, true);
  add_settings<&Resize::edge>(single, Resize::Edge::kClamp, Resize::Edge::kExclude);
  add_settings<&Resize::step>(single, Resize::Step::kSizes, Resize::Step::kFactor);
  add_settings<&Resize::arithmetic>(single, Resize::Arithmetic::kExact, Resize::Arithmetic::kMultiply);
  for (size_t i = 0; i < major; ++i) {
    for (size_t j = i + 1; j < single.size(); ++j) {
      changes.combined.emplace_back([first = single[i], second = single[j]](Resize& op) {
        first(op);
        second(op);
      });
    }
  }
  changes.combined.emplace_back([](Resize& op) {
    op.filter = kNearest;
    op.transform = kAsymmetric;
    op.tie = kFloor;
  });
  return changes;
}

class Search {
 public:
  Search(const Graph& graph, std::span<const Tensor> inputs, const SessionOptions& options,
         const std::function<bool(std::span<const Tensor>)>& accepts)
      : graph_(graph), inputs_(inputs), options_(options), accepts_(accepts) {}

  std::optional<ResizeFinding> attempt(const Change& change, std::span<const size_t> nodes) {
    std::map<const Node*, Resize> changed;
    std::optional<ResizeFinding> finding;
    std::string key;
    for (const size_t index : nodes) {
      const Resize& original = *graph_.nodes[index].op.as<Resize>();
      Resize op = original;
      change(op);
      const std::string described = describe_change(original, op);
      if (described.empty()) continue;
      changed.emplace(&graph_.nodes[index], op);
      key += text("{} {}\n", index, described);
      if (!finding) finding = {&graph_.nodes[index], 0, described};
      ++finding->changed;
    }
    if (!finding || !tried_.insert(key).second) return std::nullopt;
    try {
      Rewriter rewriter(graph_);
      for (const Node& node : graph_.nodes) {
        if (const auto found = changed.find(&node); found != changed.end()) {
          rewriter.replace(node, found->second, rewriter[node.inputs]);
        } else {
          rewriter.copy(node);
        }
      }
      return accepts_(run_as_model(std::move(rewriter).finish(), inputs_, options_)) ? finding : std::nullopt;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      return std::nullopt;  // Not every pair of settings is valid.
    }
  }

 private:
  const Graph& graph_;
  std::span<const Tensor> inputs_;
  const SessionOptions& options_;
  const std::function<bool(std::span<const Tensor>)>& accepts_;
  std::set<std::string> tried_;
};

}  // namespace

std::string describe_change(const Resize& from, const Resize& to) {
  const std::vector<std::string> before = describe_settings(from);
  std::vector<std::string> changes;
  for (const std::string& setting : describe_settings(to)) {
    if (std::ranges::find(before, setting) != before.end()) continue;
    const std::string name = setting.substr(0, setting.find(' ') + 1);
    const auto old = std::ranges::find_if(before, [&](const std::string& other) { return other.starts_with(name); });
    changes.push_back(old == before.end() ? setting : text("{} in place of {}", setting, old->substr(name.size())));
  }
  return join(changes);
}

std::optional<ResizeFinding> search_resize_settings(const Graph& graph, std::span<const Tensor> inputs,
                                                    const SessionOptions& options,
                                                    const std::function<bool(std::span<const Tensor>)>& accepts) {
  std::vector<size_t> resizes;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (graph.nodes[i].op.is<Resize>()) resizes.push_back(i);
  }
  if (resizes.empty()) return std::nullopt;
  const Changes changes = likely_changes();
  Search search(graph, inputs, options, accepts);
  for (const Change& change : changes.single) {
    for (size_t i = 0; i < resizes.size() && resizes.size() <= kMostTriedAlone; ++i) {
      if (auto finding = search.attempt(change, std::span(resizes).subspan(i, 1))) return finding;
    }
    if (auto finding = search.attempt(change, resizes)) return finding;
  }
  for (const Change& change : changes.combined) {
    if (auto finding = search.attempt(change, resizes)) return finding;
  }
  return std::nullopt;
}

}  // namespace halfpixel
