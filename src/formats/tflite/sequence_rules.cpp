// The operators of sequences and signals.
#include "formats/common/sequences.hpp"
#include "formats/tflite/rules.hpp"

namespace halfpixel::tflite {
namespace {

Results reverse_sequence(const NodeReader& node) {
  const auto& options = node.options<schema::ReverseSequenceOptions>();
  return {reverse_sequences(node.var(0), node.var(1), options.batch_axis(), options.time_axis()).id};
}

// Over the last two axes, cut or padded to the given lengths. The mirrored half of the last is left out.
Results real_fourier(const NodeReader& node) {
  const Var lengths = node.var(0).other(node.list(1));
  const Var x = node.var(0).resized(-2, lengths.sliced(0, 0, 1)).resized(-1, lengths.sliced(0, 1, 2));
  const Var rows = fourier(x.with_trailing_axes(1), -2, {.one_sided = true});
  const Tensor known = node.builder().value(lengths.id);
  const bool is_one_row = known && known.size() > 0 && known.values<int64_t>()[0] == 1;
  return {(is_one_row ? rows : fourier(rows, -3, {})).apply(Reinterpret{DType::kUint64}).id};
}

Var parts_of(const NodeReader& node) {
  if (node.var(0).dtype() != DType::kUint64) throw invalid("the input must be complex64");
  // Those that a transform has just made need not be copied twice.
  const Graph& graph = node.builder().graph();
  const Node* maker = graph.producer(node.input(0));
  while (maker != nullptr && maker->op.pattern() == AccessPattern::kReshape) maker = graph.producer(maker->inputs[0]);
  const Var x = node.var(0);
  if (maker == nullptr || !maker->op.is<Reinterpret>() || graph.dtype(maker->inputs[0]) != DType::kFloat32)
    return x.apply(Reinterpret{DType::kFloat32});
  const Var parts = x.other(maker->inputs[0]);
  return parts.reshaped({x.sizes(), x.ints({2})});
}

Results magnitude(const NodeReader& node) {
  const Var parts = parts_of(node);
  return {(parts * parts).reduced(Reduce::Kind::kSum, {-1}, false).apply(Unary::Kind::kSqrt).id};
}

template <int64_t kPart>
Results part(const NodeReader& node) {
  return {parts_of(node).at(-1, kPart).id};
}

using enum schema::Builtin;
constexpr Rule kRules[] = {
    {COMPLEX_ABS, {1}, magnitude}, {IMAG, {1}, part<1>},
    {REAL, {1}, part<0>},          {REVERSE_SEQUENCE, {2}, reverse_sequence},
    {RFFT2D, {2}, real_fourier},
};

}  // namespace

std::span<const Rule> sequence_rules() { return kRules; }

}  // namespace halfpixel::tflite
