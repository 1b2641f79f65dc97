// SVDF is a bank of filters, each of which takes a feature from the input and weighs its last few values. A unit sums
// `rank` filters. (x, feature weights [filters, depth], time weights [filters, memory], optional bias, state)
//
// Our state has the oldest step first, and within a step each rank's filters together. So a step moves it along in one
// piece, and the sum over time and rank is a depthwise convolution with a channel for each unit. With a state
// of int16, IntegerSvdf does both.
#include "formats/tflite/cells.hpp"
#include "formats/tflite/tables.hpp"
#include "ops/integer_products.hpp"
#include "ops/integer_svdf.hpp"

namespace halfpixel::tflite {
namespace {

enum SvdfOperand : size_t { kX, kFeatureWeights, kTimeWeights, kBias, kState };

// A step's result, and the next state.
struct Filtered {
  Var y;
  Var state;
};

// The operands in our order: feature weights [rank * units, depth], and time weights [memory * rank, units].
struct Filters {
  Var features;
  Var time;
  Var state;
};

// It gives y as [N, 1, 1, units].
Filtered convolve(const Filters& filters, Var features, const Op& conv, Var bias, Var zero_point) {
  const Shape time = filters.time.shape();
  const int64_t rank = filters.features.shape()[0] / time[1];
  const Var before = filters.state.reshaped({0, 1, time[0], time[1]});
  const Var state = join({before.sliced(2, rank), features.reshaped({0, 1, rank, time[1]})}, 2);
  const Var kernel = filters.time.moved(1, 0).reshaped({time[1], 1, time[0], 1});
  const Var y = state.apply(conv, {kernel, bias, zero_point});
  return {y, state.reshaped({0, time.element_count()})};
}

Filtered in_floats(const NodeReader& node, const Filters& filters, const schema::SvdfOptions& options) {
  const Var features =
      times_weights(node.var(kX), filters.features, row_scales(node, kFeatureWeights), options.asymmetric_inputs());
  const Conv conv = {.groups = filters.time.shape()[1]};
  const auto [y, state] = convolve(filters, features, conv, node.var(kBias), features.other(kAbsent));
  return {options.activation() == schema::Activation::NONE ? y : y.apply(cell_function(options.activation())), state};
}

Rescale rescale_of(float input_scale, float weight_scale, const Quantization& output) {
  return {.in_float32 = Rescale::Float32::kEverything,
          .input_scale = input_scale,
          .weight_scales = {weight_scale},
          .output = output,
          .bounds = bounds_of(output.dtype)};
}

// As in LiteRT, the only activation is the output's range.
Filtered in_integers(const NodeReader& node, const Filters& filters) {
  const Quantization x = node.quantization(kX);
  const Quantization state = node.quantization(kState);
  const Rescale to_state = rescale_of(x.scale, node.quantization(kFeatureWeights).scale, {state.dtype, state.scale});
  const Rescale to_output = rescale_of(state.scale, node.quantization(kTimeWeights).scale, node.output_quantization());
  if (to_output.output.dtype != DType::kInt8) throw unsupported("a quantised output must be int8");
  const bool is_wide = state.dtype == DType::kInt16;
  const Var features =
      node.var(kX).apply(IntegerMatMul{{.transpose_b = true}, is_wide ? std::nullopt : std::optional(to_state)},
                         {filters.features, filters.features.other(kAbsent), node.var(kX).number(x.zero_point)});
  if (is_wide) {
    const IntegerSvdf op = {split_multiplier(to_state.multiplier(0)), split_multiplier(to_output.multiplier(0)),
                            to_output.output.zero_point};
    const std::vector<Var> results = features.results(op, {filters.state, filters.time, node.var(kBias)});
    return {results[0], results[1]};
  }
  // Only TFLite Micro has an int8 state, and it lets the sum with the zero point wrap.
  const ValueId shifted = tabulate(node.builder(), "Add", features.id, DType::kInt8,
                                   [&](int32_t raw) { return static_cast<int8_t>(raw + state.zero_point); });
  return convolve(filters, features.other(shifted), IntegerConv{{.groups = filters.time.shape()[1]}, to_output},
                  node.var(kBias), features.number(state.zero_point));
}

}  // namespace

Results svdf(const NodeReader& node) {
  const auto& options = node.options<schema::SvdfOptions>();
  node.expect_rank(kX, 2, "input");
  node.expect_rank(kFeatureWeights, 2, "feature weights");
  node.expect_rank(kTimeWeights, 2, "time weights");
  required(node, kState);
  const Var x = node.var(kX);
  const int64_t rank = options.rank();
  const Shape time = node.var(kTimeWeights).shape();
  if (rank < 1 || time[0] < 1 || time[1] < 1 || time[0] % rank != 0)
    throw invalid("its rank, {}, must divide the filters of its time weights {}", rank, time);
  const int64_t units = time[0] / rank;
  const bool is_integer = node.is_quantized(kX);
  const Var time_weights = is_integer ? node.var(kTimeWeights) : x.other(dequantized(node, kTimeWeights));
  const Var features = node.var(kFeatureWeights);
  if (features.shape()[0] != time[0])
    throw invalid("its weights {} and {} differ in their filters", features.shape(), time);
  const Filters filters = {features.reshaped({units, rank, -1}).moved(1, 0).reshaped({time[0], -1}),
                           time_weights.reshaped({units, rank, -1}).permuted({2, 1, 0}).reshaped({-1, units}),
                           state_for_batch(node, kState, x.size(0), x.ints({time.element_count()}))};
  const auto [y, state] = is_integer ? in_integers(node, filters) : in_floats(node, filters, options);
  keep_state(node, kState, state);
  return {y.reshaped({0, units}).id};
}

}  // namespace halfpixel::tflite
