#include "runtime/varying_sizes.hpp"

#include <optional>

#include "core/text.hpp"
#include "halfpixel/error.hpp"
#include "ops/axes.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"
#include "passes/pass_checks.hpp"

namespace halfpixel::test {
namespace {

int64_t channels_of(Var x) { return x.shape()[1]; }

Var layer(RandomGraph& g, Var x, const std::function<ValueId(ValueId)>& make) {
  return x.other(channels_first_layer(g, x.id, make));
}

Var random_block(RandomGraph& g, Var x) {
  const int64_t channels = channels_of(x);
  const int64_t axis = g.between(2, 3);
  switch (g.between(0, 16)) {
    case 0:
      return layer(g, x, [&](ValueId image) {
        return g.activation(g.conv(image, {3, 3}, g.pick<int64_t>({4, 16}), 1, kSameSize));
      });
    case 1: return x + layer(g, x, [&](ValueId image) { return g.conv(image, {3, 3}, channels, channels, kSameSize); });
    case 2: return padded_to_even(g, x);
    case 3: return transposed_convolution(g, x);
    case 4: return self_attention(g, x);
    case 5: return x.sliced(axis, 0, g.between(2, 6));  // Only a long axis is cut.
    case 6: return x.sliced(axis, g.between(1, 3));     // A short one is left empty.
    case 7: return x + x.moved(2, 3).sliced(3, 0, 1).reduced(Reduce::Kind::kMax, {2});
    case 8: return x * (positions(x, axis).as(DType::kFloat32) / x.size(axis).as(DType::kFloat32));
    case 9: return x + x.moved(2, 3);  // Valid only for a square, or a line.
    case 10:
      return mixed(g, x.moved(1, 3).reshaped(std::vector{x.size(0), x.size(3), x.size(2), x.ints({-1})}).moved(3, 1),
                   channels);
    case 11: return join({x, x.results(Split{axis, 2}).back()}, axis);
    case 12: {
      const Var centred = x - x.reduced(Reduce::Kind::kMean, {1});
      return centred / ((centred * centred).reduced(Reduce::Kind::kMean, {1}) + 0.1).apply(Unary::Kind::kSqrt);
    }
    case 13: {
      const Var small = layer(g, x, [&](ValueId image) {
        return g.add(Pool{Pool::Kind::kMax, {2, 2}, {.strides = {2, 2}, .padding = kSameSize.padding}}, {image});
      });
      return x + small.apply(Resize{.axes = {2, 3}, .filter = Resize::Filter::kLinear}, {x.other(kAbsent), x.sizes(2)});
    }
    case 14: {
      const Var mask = positions(x, 1).as(DType::kFloat32) + x * 1e-3 < x.number(1.5);
      const auto flags = [&](int64_t channel, double filler) {
        return where(mask.sliced(1, channel, channel + 1), x.number(1), x.number(filler));
      };
      const Var first = flags(2, 2);
      const int64_t channel = g.between(1, 2);
      return x * first * flags(channel, g.pick({2, 3}));
    }
    case 15: {
      // The length follows from the elements of a large tensor, which follows from the sizes.
      const Var table = positions(x, 2) * positions(x, 3) + positions(x, 1);
      const Var length = table.reduced(Reduce::Kind::kMax, {0, 1, 2}).reshaped({1}) % 3 + 1;
      return x.apply(Slice{}, {x.ints({0}), length, x.ints({axis})});
    }
    default: return x * x.reduced(Reduce::Kind::kMean, {g.one_in(3) ? 0 : axis});
  }
}

// Nothing if the input is not valid for the graph.
template <class Run>
auto unless_invalid(const Run& run) -> std::optional<decltype(run())> {
  try {
    return run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) throw;
    return std::nullopt;
  }
}

}  // namespace

// After a reshape by computed sizes even the channels are unknown, until a convolution fixes them again.
Var mixed(RandomGraph& g, Var x, int64_t channels) {
  const Var weights = x.other(g.random_constant({g.pick<int64_t>({3, 8, 16}), 1, 1, channels}, -0.5F, 0.5F));
  return layer(g, x, [&](ValueId image) { return g.add(Conv{}, {image, weights.id}); });
}

Var transposed_convolution(RandomGraph& g, Var x) {
  const int64_t stride = g.between(1, 3);
  const int64_t size = g.between(2, 4);
  const Window window = {
      .strides = {stride, 2}, .pads_begin = {g.between(0, size / 2 - 1), 0}, .pads_end = {0, g.between(0, 1)}};
  const ValueId weights = g.random_constant({4, size, size, channels_of(x)}, -0.3F, 0.3F);
  return layer(g, x,
               [&](ValueId image) { return g.add(ConvTranspose{window}, {image, weights, g.random_constant({4})}); });
}

// As TensorFlow's exporters spell padding that goes by each length's parity.
Var padded_to_even(RandomGraph& g, Var x) {
  const Var padded = x.apply(Pad{}, {join({x.ints({0, 0}), x.sizes(2) % 2}), x.other(kAbsent), x.ints({2, 3})});
  const ValueId weights = g.random_constant({8, 2, 2, channels_of(x)}, -0.3F, 0.3F);
  return layer(g, padded, [&](ValueId image) { return g.add(Conv{{.strides = {2, 2}}}, {image, weights}); });
}

Var self_attention(RandomGraph& g, Var x) {
  const int64_t channels = channels_of(x);
  const Var rows = x.reshaped(std::vector{x.sizes(0, 2), x.size(2) * x.size(3)}).moved(1, 2);
  const auto heads = [&] {
    const Var projected = rows.apply(MatMul{}, {x.other(g.random_constant({channels, 12}, -0.4F, 0.4F))});
    return projected.reshaped(std::vector{rows.sizes(0, 2), x.ints({3, 4})}).moved(2, 1);
  };
  const Var queries = heads();
  Var scores = queries.apply(MatMul{true}, {heads()}) / 2;
  if (g.one_in(2)) scores = scores + where(positions(scores, 3) <= positions(scores, 2), x.number(0), x.number(-1e9));
  const Var y = scores.apply(Softmax{-1}).apply(MatMul{}, {heads()}).moved(1, 2);
  return mixed(g, y.reshaped(std::vector{x.size(0), x.sizes(2), x.ints({12})}).moved(3, 1), 12);
}

std::unique_ptr<LoadedModel> model_of(const Graph& graph) {
  Imported model;
  model.graph = graph;
  model.inputs = {{"x", DType::kFloat32, graph.shape(graph.inputs[0]), {}}};
  model.outputs = {{"y", DType::kFloat32, graph.shape(graph.outputs[0]), {}}};
  return std::make_unique<LoadedModel>("random", OpenedFile{"onnx", std::move(model)});
}

Tensor run_on(Runner& runner, const Tensor& x) {
  Tensors outputs;
  runner.run({{"x", x}}, outputs);
  return outputs[0];
}

StreamOutcome try_random_stream(RandomGraph& g, int sizes, const FaultFinder& find_fault) {
  Var y = {&g, g.input({DType::kFloat32, {kUnknown, 3, kUnknown, kUnknown}})};
  for (int64_t blocks = g.between(1, 3); blocks > 0; --blocks) y = random_block(g, y);
  const Graph graph = Builder(g).finish({y.id});
  const std::unique_ptr<LoadedModel> model = model_of(graph);
  Runner runner(*model, {.backends = {g.one_in(5) ? "reference" : "cpu"}, .threads = 2});
  StreamOutcome outcome;
  for (int i = 0; i < sizes && outcome.fault.empty(); ++i) {
    const int64_t height = g.between(1, 7);
    const Tensor x = g.floats({g.pick<int64_t>({1, 1, 2, 3}), 3, height, g.one_in(3) ? height : g.between(2, 7)});
    const std::optional<Graph> as_written = unless_invalid([&] { return specialized_for(graph, {x}); });
    const std::optional<Tensor> actual = unless_invalid([&] { return run_on(runner, x); });
    std::string fault;
    if (actual && as_written) {
      fault = find_fault({*actual}, *as_written, {x});
      ++outcome.answers;
    } else if (actual || as_written) {
      fault = actual ? "an invalid input was taken" : "a valid input was refused";
    }
    if (!fault.empty()) outcome.fault = text("for shape {}, {}\n{}", x.shape(), fault, dump(graph));
  }
  outcome.compilations = model->compiler(0).compilations();
  return outcome;
}

}  // namespace halfpixel::test
