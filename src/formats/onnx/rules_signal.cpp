// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "formats/common/sequences.hpp"
#include "formats/onnx/rules.hpp"
#include "formats/onnx/tensors.hpp"
#include "ops/axes.hpp"

namespace halfpixel::onnx {
namespace {

using enum Unary::Kind;

Var as_length(Var scalar) { return scalar.as(DType::kInt64).reshaped({1}); }

// The last axis holds a real number, or both parts of a complex one.
Var read_signal(NodeReader& n, size_t least_rank, size_t most_rank) {
  expect_rank(n.builder(), n.input(0), "the signal", least_rank, most_rank);
  const Var x = n.var(0);
  if (x.shape().back() > 2) throw invalid("the signal's last axis must have length 1 or 2, got {}", x.shape());
  return x;
}

// The real signal whose spectrum starts so. Bins that have a mirror image count twice.
Var inverse_of_half(Var half, int64_t axis, Var length) {
  const Var spectrum = half.resized(axis, length / 2 + 1).resized(axis, length);
  const Var bin = positions(spectrum, axis);
  const Var weights = where(equal(bin * 2 % length, bin.number(0)), half.number(1), half.number(2));
  return fourier(spectrum * weights, axis, {.inverse = true}).sliced(-1, 0, 1);
}

Var transform_along(NodeReader& n, Var x, int64_t axis, Var given_length) {
  if (normalize_axis(axis, x.rank()) + 1 == x.shape().size()) throw invalid("the axis must not be the last");
  const bool inverse = n.flag("inverse");
  const bool one_sided = n.flag("onesided");
  const Var length = given_length           ? as_length(given_length)
                     : inverse && one_sided ? (x.size(axis) - 1) * 2
                                            : x.size(axis);
  if (inverse && one_sided) return inverse_of_half(x, axis, length);
  return fourier(x.resized(axis, length), axis, {inverse, one_sided});
}

// An axis that is known only when the model runs chooses among branches, this one's and those of the later axes.
// `operands` are the signal, the optional length and the axis.
ValueId transform_along_any(NodeReader& n, Builder& b, const ValueIds& operands, int64_t first) {
  const Var x{&b, operands[0]};
  const Var axis = x.other(operands[2]) % static_cast<double>(x.rank());
  if (first == x.rank() - 2) return transform_along(n, x, first, x.other(operands[1])).id;
  return add_if(b, equal(axis, axis.number(static_cast<double>(first))).id, operands,
                [&](Builder& inner, bool is_first, const ValueIds& own) {
                  return ValueIds{is_first ? transform_along(n, {&inner, own[0]}, first, {&inner, own[1]}).id
                                           : transform_along_any(n, inner, own, first + 1)};
                })[0];
}

// (signal, optional length, optional axis)
ValueId discrete_fourier(NodeReader& n) {
  const Var x = read_signal(n, 2, kMaxRank);
  if (n.opset() >= 20 && n.optional_var(2))
    return transform_along_any(n, n.builder(), {x.id, n.optional_input(1), n.input(2)}, 0);
  return transform_along(n, x, n.opset() < 20 ? n.integer("axis", 1) : -2, n.optional_var(1)).id;
}

// PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime takes that.
Var signal_to_frame(NodeReader& n) {
  const Var x = n.var(0);
  return x.rank() == 2 ? x.with_trailing_axes(1) : read_signal(n, 3, 3);
}

// (signal [batch, samples, parts], step, optional window, optional frame length)
ValueId short_time_fourier(NodeReader& n) {
  const Var x = signal_to_frame(n);
  const Var step = as_length(n.var(1));
  const Var window = n.nonempty_var(2);
  const Var length = n.optional_var(3) ? as_length(n.var(3)) : window ? window.size(0) : x.size(1);
  return x.apply(Fourier{.one_sided = n.flag("onesided", true)}, {join({length, step}), window}).id;
}

ValueId as_asked(NodeReader& n, Var y) { return n.output_as(y, dtype_named(n.integer("output_datatype", 1))); }

// a - b cos(t) + c cos(2 t), with t going once round the circle.
ValueId cosine_window(NodeReader& n, double a, double b, double c) {
  // Doubles only if asked for: ONNX Runtime has no cosine of them, should the model be converted.
  const DType real =
      dtype_named(n.integer("output_datatype", 1)) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Var size = n.var(0).as(real);
  const Var t = count_to(size).as(real) * (2 * std::numbers::pi) / (n.flag("periodic", true) ? size : size - 1);
  return as_asked(n, a - b * t.apply(kCos) + c * (t * 2).apply(kCos));
}

// Triangles whose corners are whole bins, evenly spaced in log(1 + hertz / 700).
// (bands, transform's length, sample rate, lowest hertz, highest hertz)
ValueId mel_weights(NodeReader& n) {
  const auto real = [&](size_t i) { return n.var(i).as(DType::kFloat64); };
  const Var low = (real(3) / 700 + 1).apply(kLog);
  const Var step = ((real(4) / 700 + 1).apply(kLog) - low) / (real(0) + 2);
  const Var hertz = ((count_to(real(0) + 2).as(DType::kFloat64) * step + low).apply(kExp) - 1) * 700;
  const Var corners = ((real(1) + 1) * hertz / real(2)).apply(kFloor);
  const Var left = corners.sliced(0, 0, -2);
  const Var centre = corners.sliced(0, 1, -1);
  const Var right = corners.sliced(0, 2);
  const Var bin = count_to(as_length(n.var(1)) / 2 + 1).as(DType::kFloat64).with_trailing_axes(1);
  const Var slopes = where(bin < centre, (bin - left) / (centre - left), (right - bin) / (right - centre));
  return as_asked(n, where(equal(bin, centre), bin.number(1), slopes.apply(Binary::Kind::kMax, bin.number(0))));
}

constexpr Rule kRules[] = {
    {"BlackmanWindow", 17, [](NodeReader& n) { return cosine_window(n, 0.42, 0.5, 0.08); }},
    {"DFT", 17, discrete_fourier},
    {"HammingWindow", 17, [](NodeReader& n) { return cosine_window(n, 25.0 / 46, 21.0 / 46, 0); }},
    {"HammingWindow", 29,
     [](NodeReader& n) { return cosine_window(n, n.real("alpha", 0.54F), n.real("beta", 0.46F), 0); }},
    {"HannWindow", 17, [](NodeReader& n) { return cosine_window(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 17, mel_weights},
    {"STFT", 17, short_time_fourier},
};

}  // namespace

std::span<const Rule> signal_rules() { return kRules; }

}  // namespace halfpixel::onnx
