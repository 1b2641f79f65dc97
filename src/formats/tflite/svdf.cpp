// SVDF is a bank of filters, each of which takes a feature from the input and weighs its last few values. A unit sums
// `rank` filters. (x, feature weights [filters, depth], time weights [filters, memory], optional bias, state)
//
// Our state has the oldest step first, and within a step each rank's filters together. So a step moves it along in one
// piece, and the sum over time and rank is a depthwise convolution with a channel for each unit.
#include "formats/tflite/cells.hpp"
#include "formats/tflite/tables.hpp"
#include "ops/integer_products.hpp"

namespace halfpixel::tflite {
namespace {

enum SvdfOperand : size_t { kX, kFeatureWeights, kTimeWeights, kBias, kState };

Rescale rescale_of(float input_scale, float weight_scale, const Quantization& output) {
  return {.in_float32 = Rescale::Float32::kEverything,
          .input_scale = input_scale,
          .weight_scales = {weight_scale},
          .output = output,
          .bounds = bounds_of(output.dtype)};
}

// Only TFLite Micro has an int8 state, and it lets the sum with the zero point wrap.
Var integer_features(const NodeReader& node, Var weights) {
  const Quantization x = node.quantization(kX);
  const Quantization state = node.quantization(kState);
  const Rescale rescale = rescale_of(x.scale, node.quantization(kFeatureWeights).scale, {state.dtype, state.scale});
  const Var features = node.var(kX).apply(IntegerMatMul{{.transpose_b = true}, rescale},
                                          {weights, weights.other(kAbsent), node.var(kX).number(x.zero_point)});
  if (state.dtype != DType::kInt8) return features;
  return features.other(tabulate(node.builder(), "Add", features.id, state.dtype,
                                 [&](int32_t raw) { return static_cast<int8_t>(raw + state.zero_point); }));
}

// As in LiteRT, the only activation is the output's range.
Var filter_integers(const NodeReader& node, const Conv& conv, Var taps, Var weights) {
  const Quantization state = node.quantization(kState);
  const Rescale rescale = rescale_of(state.scale, node.quantization(kTimeWeights).scale, node.output_quantization());
  const Var zero_point = state.dtype == DType::kInt8 ? taps.number(state.zero_point) : taps.other(kAbsent);
  return taps.apply(IntegerConv{conv, rescale}, {weights, node.var(kBias), zero_point});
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
  const int64_t filters = node.var(kTimeWeights).shape()[0];
  const int64_t memory = node.var(kTimeWeights).shape()[1];
  if (rank < 1 || filters < 1 || memory < 1 || filters % rank != 0)
    throw invalid("its rank, {}, must divide the filters of its time weights {}", rank, node.var(kTimeWeights).shape());
  const int64_t units = filters / rank;
  const bool is_integer = node.is_quantized(kX);

  const Var stored = node.var(kFeatureWeights);
  const Var weights = stored.reshaped({units, rank, -1}).moved(1, 0).reshaped_like(stored);
  const Var features = is_integer
                           ? integer_features(node, weights)
                           : times_weights(x, weights, row_scales(node, kFeatureWeights), options.asymmetric_inputs());
  const Var before = state_for_batch(node, kState, x.size(0), x.ints({filters * memory}));
  const Var after = join({before.sliced(1, filters), features}, 1);
  keep_state(node, kState, after);

  const Var time_weights = is_integer ? node.var(kTimeWeights) : x.other(dequantized(node, kTimeWeights));
  const Var kernel = time_weights.reshaped({units, rank, memory}).moved(1, 2).reshaped({units, 1, -1, 1});
  const Var taps = after.reshaped({-1, 1, memory * rank, units});
  const Conv conv = {.groups = units};
  if (is_integer) return {filter_integers(node, conv, taps, kernel).reshaped({-1, units}).id};
  const Var y = taps.apply(conv, {kernel, node.var(kBias)});
  const bool activates = options.activation() != schema::Activation::NONE;
  return {(activates ? y.apply(cell_function(options.activation())) : y).reshaped({-1, units}).id};
}

}  // namespace halfpixel::tflite
