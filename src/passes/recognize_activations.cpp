#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <optional>

#include "core/elements.hpp"
#include "graph/rewriter.hpp"
#include "ops/binary.hpp"
#include "ops/unary.hpp"
#include "passes/passes.hpp"

namespace halfpixel {
namespace {

// scale * x + shift
struct Affine {
  ValueId x;
  double scale = 1;
  double shift = 0;
};

struct Activation {
  Unary op;
  ValueId x;
};

// Constants in files are rounded to float32.
bool close(double a, double b) { return std::abs(a - b) <= 3e-7 * std::max(std::abs(b), 1.0); }

// Each activation is a(f(b(x))) or x * a(f(b(x))), with affine a and b, in whatever order a file does the arithmetic.
class Recognizer {
 public:
  explicit Recognizer(const Graph& graph) : graph_(graph), uses_(graph) {}

  std::optional<Activation> match(const Node& node) const {
    if (!node.op.is<Binary>() || graph_.dtype(node.outputs[0]) != DType::kFloat32) return std::nullopt;
    const Affine whole = peel(node.outputs[0], /*is_root=*/true);
    const Node* core = whole.x == node.outputs[0] ? &node : private_producer(whole.x);
    if (core == nullptr || whole.shift != 0) return std::nullopt;
    if (core->op.is<Unary>()) return match_hard_sigmoid(whole);
    const auto* product = core->op.as<Binary>();
    if (product == nullptr || product->kind != Binary::Kind::kMul) return std::nullopt;
    for (size_t side = 0; side < 2; ++side) {
      const Affine factor = peel(core->inputs[side]);
      Affine gate = peel(core->inputs[1 - side]);
      gate.scale *= whole.scale * factor.scale;
      gate.shift *= whole.scale * factor.scale;
      if (factor.shift != 0) continue;
      if (const auto found = match_gate(gate, factor.x)) return found;
    }
    return std::nullopt;
  }

 private:
  // Null unless nothing else needs the value.
  const Node* private_producer(ValueId id) const { return uses_.count(id) == 1 ? graph_.producer(id) : nullptr; }

  // Follows a value back through arithmetic with single constants, but not past `stop`.
  Affine peel(ValueId id, bool is_root = false, ValueId stop = kAbsent) const {
    constexpr int kMostSteps = 4;
    Affine result{id};
    for (int step = 0; step < kMostSteps && result.x != stop; ++step) {
      const Node* node = is_root && step == 0 ? graph_.producer(id) : private_producer(result.x);
      if (node == nullptr || !peel_node(*node, result)) break;
    }
    return result;
  }

  bool peel_node(const Node& node, Affine& result) const {
    const auto* binary = node.op.as<Binary>();
    if (binary == nullptr) return false;
    const size_t side = graph_.constant(node.inputs[1]) != nullptr ? 1 : 0;
    const Tensor* constant = graph_.constant(node.inputs[side]);
    const ValueId other = node.inputs[1 - side];
    if (constant == nullptr || constant->size() != 1 || constant->shape().size() > graph_.shape(other).size())
      return false;
    const double value = read_real(*constant, 0);
    if (binary->kind == Binary::Kind::kAdd) {
      result.shift += result.scale * value;
    } else if (binary->kind == Binary::Kind::kMul) {
      result.scale *= value;
    } else if (binary->kind == Binary::Kind::kDiv && side == 1) {
      result.scale /= value;
    } else {
      return false;
    }
    result.x = other;
    return true;
  }

  // A clamp to [0, h], divided by h; or a HardSigmoid itself.
  std::optional<Activation> match_hard_sigmoid(const Affine& gate, ValueId stop = kAbsent) const {
    const Node& node = *graph_.producer(gate.x);
    const Unary& f = *node.op.as<Unary>();
    if (gate.shift != 0) return std::nullopt;
    if (f.kind == Unary::Kind::kHardSigmoid && close(gate.scale, 1)) return Activation{f, node.inputs[0]};
    if (f.kind != Unary::Kind::kClamp || f.alpha != 0 || f.beta <= 0 || !close(gate.scale * f.beta, 1))
      return std::nullopt;
    const Affine inner = peel(node.inputs[0], /*is_root=*/false, stop);
    const Unary op{Unary::Kind::kHardSigmoid, static_cast<float>(inner.scale / f.beta),
                   static_cast<float>(inner.shift / f.beta)};
    if (!std::isfinite(op.alpha) || !std::isfinite(op.beta)) return std::nullopt;
    return Activation{op, inner.x};
  }

  // x * gate
  std::optional<Activation> match_gate(const Affine& gate, ValueId x) const {
    using enum Unary::Kind;
    const Node* node = private_producer(gate.x);
    const auto* f = node != nullptr ? node->op.as<Unary>() : nullptr;
    if (f == nullptr) return std::nullopt;
    if (const auto hard = match_hard_sigmoid(gate, x); hard && hard->x == x) {
      return Activation{{kHardSwish, hard->op.alpha, hard->op.beta}, x};
    }
    const Affine inner = peel(node->inputs[0], /*is_root=*/false, x);
    if (inner.x != x || inner.shift != 0 || !std::isfinite(inner.scale)) return std::nullopt;
    if (f->kind == kSigmoid && close(gate.scale, 1) && gate.shift == 0) {
      return Activation{{kSwish, static_cast<float>(inner.scale)}, x};
    }
    if (f->kind == kErf && close(gate.scale, 0.5) && close(gate.shift, 0.5) &&
        close(inner.scale, 1 / std::numbers::sqrt2)) {
      return Activation{{kGelu}, x};
    }
    return std::nullopt;
  }

  const Graph& graph_;
  Uses uses_;
};

}  // namespace

Graph recognize_activations(Graph graph) {
  const Recognizer recognizer(graph);
  std::map<const Node*, Activation> found;
  for (const Node& node : graph.nodes) {
    if (const auto activation = recognizer.match(node)) found.emplace(&node, *activation);
  }
  if (found.empty()) return graph;
  Rewriter rewriter(graph);
  for (const Node& node : graph.nodes) {
    if (const auto match = found.find(&node); match != found.end()) {
      rewriter.replace(node, match->second.op, {rewriter[match->second.x]});
    } else {
      rewriter.copy(node);
    }
  }
  return std::move(rewriter).finish();
}

}  // namespace halfpixel
