// The operators of sequences and signals.
#include <algorithm>

#include "formats/common/sequences.hpp"
#include "formats/tflite/rules.hpp"
#include "ops/rearrange.hpp"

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

Var parts_of(const NodeReader& node, size_t input = 0) {
  if (node.var(input).dtype() != DType::kUint64) throw invalid("the input must be complex64");
  // Those that a transform has just made need not be copied twice.
  const Graph& graph = node.builder().graph();
  const Node* maker = graph.producer(node.input(input));
  while (maker != nullptr && maker->op.pattern() == AccessPattern::kReshape) maker = graph.producer(maker->inputs[0]);
  const Var x = node.var(input);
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

Var complex_of(Var real, Var imaginary) {
  return join({real.with_trailing_axes(1), imaginary.with_trailing_axes(1)}, -1).apply(Reinterpret{DType::kUint64});
}

// A complex number gives its real part, and a real one gains an imaginary part of zero.
Results convert(const NodeReader& node) {
  if (!node.is_complex(0)) {
    const Var real = node.var(0).as(DType::kFloat32);
    return {
        complex_of(real, real.other(node.add(Expand{}, {node.builder().scalar(DType::kFloat32, 0), real.sizes().id})))
            .id};
  }
  return {node.is_output_complex() ? node.input(0) : parts_of(node).at(-1, 0).as(node.output_dtype(0)).id};
}

// (a + bi)(c + di) = ac - bd + (ad + bc)i
Results multiply(const NodeReader& node) {
  const Var x = parts_of(node, 0);
  const Var y = parts_of(node, 1);
  const Var a = x.at(-1, 0);
  const Var b = x.at(-1, 1);
  const Var c = y.at(-1, 0);
  const Var d = y.at(-1, 1);
  return {complex_of(a * c - b * d, a * d + b * c).id};
}

using enum schema::Builtin;
constexpr Rule kComplexRules[] = {{CAST, {1}, convert}, {MUL, {2}, multiply}};
constexpr Rule kRules[] = {
    {COMPLEX_ABS, {1}, magnitude}, {IMAG, {1}, part<1>},
    {REAL, {1}, part<0>},          {REVERSE_SEQUENCE, {2}, reverse_sequence},
    {RFFT2D, {2}, real_fourier},
};

}  // namespace

std::span<const Rule> sequence_rules() { return kRules; }
std::span<const Rule> complex_rules() { return kComplexRules; }

}  // namespace halfpixel::tflite
