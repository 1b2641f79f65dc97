#include "backends/cpu/steps/products/line_weights.hpp"

#include <array>
#include <cmath>

#include "backends/cpu/steps/products/importance.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kMostTerms = 8;
using Polynomial = std::array<double, kMostTerms>;

// The last term's point is infinity. Among short binary fractions, with which the transforms' factors are exact, these
// magnify rounding errors the least: from 2.5 to 5.5 times.
double point_of(int64_t terms, int64_t term) {
  static constexpr float kPoints[][kMostTerms - 1] = {
      {0, 1, -0.625, -1.5}, {0, 1, -1, 2, -0.5}, {0, 1, 0.5, 2, -0.75, -1.25}, {0, 1, -1, 2, -2, 0.5, -0.5}};
  return kPoints[terms - kLineTile - 1][term];
}

// That which is zero at each finite point but the term's own.
Polynomial vanishing(int64_t terms, int64_t term) {
  Polynomial factors = {1};
  for (int64_t point = 0; point + 1 < terms; ++point) {
    if (point == term) continue;
    for (int64_t i = terms - 1; i >= 0; --i)
      factors[i] = (i > 0 ? factors[i - 1] : 0) - point_of(terms, point) * factors[i];
  }
  return factors;
}

// A term's point to this power, in a polynomial of so many factors. At infinity only the last counts.
double power(int64_t terms, int64_t term, int64_t exponent, int64_t count) {
  if (term + 1 == terms) return exponent + 1 == count ? 1 : 0;
  return std::pow(point_of(terms, term), exponent);
}

void fill_transforms(LineWeights& weights) {
  const int64_t terms = weights.form.terms();
  for (int64_t i = 0; i < terms * terms; ++i)
    weights.forward.push_back(static_cast<float>(vanishing(terms, i / terms)[i % terms]));
  for (int64_t i = 0; i < kLineTile * terms; ++i)
    weights.back.push_back(static_cast<float>(power(terms, i % terms, i / terms, kLineTile)));
}

// A term is each part's polynomial at its point, over what the inputs' polynomial is there.
Tensor transform(const Tensor& resident, const ConvShape& shape, const LineWeights& weights, const Kernels& kernels) {
  const LineForm form = weights.form;
  const int64_t depth = form.parts * shape.channels;
  Tensor terms = Tensor::uninitialized(DType::kUint8, {form.terms(), weights.layout.bytes()});
  Tensor sums = Tensor::uninitialized(DType::kFloat32, {shape.outputs, depth});
  for (int64_t term = 0; term < form.terms(); ++term) {
    const Polynomial inputs = vanishing(form.terms(), term);
    double divisor = 0;
    for (int64_t i = 0; i < form.terms(); ++i) divisor += inputs[i] * power(form.terms(), term, i, form.terms());
    for (int64_t part = 0; part < form.parts; ++part) {
      const int64_t count = std::min(form.taps, shape.across.kernel - part * form.taps);
      std::array<const float*, kMostTerms> taps;
      std::array<float, kMostTerms> factors;
      for (int64_t i = 0; i < count; ++i) {
        taps[i] = resident.values<float>().data() + (part * form.taps + i) * shape.channels;
        factors[i] = static_cast<float>(power(form.terms(), term, i, form.taps) / divisor);
      }
      kernels.blend_rows(taps.data(), shape.depth(), factors.data(), count,
                         {sums.values<float>().data() + part * shape.channels, depth, shape.outputs, shape.channels});
    }
    weights.layout.pack({sums.data(), depth, 1, 0, {}}, kFloatBytes, terms.data() + term * weights.layout.bytes());
  }
  return terms;
}

// The terms are held beside the direct weights. They may take half as much as all the graph's weights do, and the
// narrowest layers come first, since those have the longest lines.
bool is_affordable(const Graph& graph, const Node& own, const ConvShape& shape) {
  constexpr int64_t kLeastBudget = 16 << 20;
  int64_t all = 0;
  int64_t wanted = 0;
  for (const Node& node : graph.nodes) {
    const std::optional<ConvShape> other = has_constant_weights(node) ? product_shape(graph, node) : std::nullopt;
    if (!other) continue;
    all += other->outputs * other->depth() * kFloatBytes;
    const int64_t pairs = other->channels * other->outputs;
    const bool comes_later = std::pair(pairs, &node) > std::pair(shape.channels * shape.outputs, &own);
    if (!suits_line_winograd(*other) || comes_later) continue;
    const LineForm form(other->across.kernel);
    wanted += pairs * form.terms() * form.parts * kFloatBytes;
  }
  return wanted <= std::max(all / 2, kLeastBudget);
}

}  // namespace

// Weights that do not stay in the cache come at five bytes a cycle, mostly while the products run.
double LineWeights::cycles(const ConvShape& shape) const {
  const int64_t block = kLineTile * shape.across.dilation;
  const int64_t tiles = shape.images * round_up(shape.across.output, block) / kLineTile;
  const double products = layout.cycles(tiles);
  const auto fetches = static_cast<double>(ceil_div(tiles, batch) * layout.bytes()) / 5;
  const int64_t vectors = ceil_div(shape.channels + shape.outputs, layout.kernel().lanes);
  return static_cast<double>(form.terms()) * (std::max(products, fetches) + std::min(products, fetches) / 4) +
         static_cast<double>(tiles * (vectors * 5 * form.terms() + 40));
}

bool suits_line_winograd(const ConvShape& shape) {
  constexpr int64_t kMostDilation = 64;
  const WindowAxis& across = shape.across;
  return shape.is_line && shape.groups == 1 && shape.channels >= 8 && across.kernel > 1 && across.stride == 1 &&
         across.dilation <= kMostDilation;
}

std::optional<LineWeights> prepare_line_weights(Lowering& lowering, const Node& node, const ConvShape& shape) {
  const Machine& machine = lowering.machine;
  const ProductLayer layer = describe_float_layer(lowering, node, shape);
  const GemmKernel& direct = choose_float_kernel(machine, layer);
  if (direct.weight_bits != 32) return std::nullopt;

  const LineForm form(shape.across.kernel);
  const int64_t runs = shape.across.dilation == 1 ? 1 : form.parts;
  const GemmDepth depth = {runs, form.parts / runs * shape.channels};
  const auto depth_for = [&](const GemmKernel& row) { return row.weight_bits == 32 ? depth : GemmDepth{}; };
  const GemmLayout layout(choose_kernel(machine, {DType::kFloat32, shape.outputs, INT64_MAX, depth_for}), shape.outputs,
                          depth, machine.cache_bytes);
  // A small batch keeps its terms in the nearest cache. A large one spreads the cost of fetching the weights.
  const bool weights_stay = form.terms() * layout.bytes() <= machine.cache_bytes / 2;
  const int64_t batch = weights_stay ? 48 : 96;
  constexpr int64_t kLeastPixels = 256;  // That repay the memory of large weights.
  if (!weights_stay && layer.shape.output_pixels() < kLeastPixels) return std::nullopt;
  LineWeights weights{
      form, layout, layout.word_offsets(runs, shape.across.dilation * shape.channels), batch, {}, {}, {}, {}, {}};
  const GemmLayout plain(direct, shape.outputs, GemmLines(shape, direct, false).depth, machine.cache_bytes);
  if (weights.cycles(layer.shape) >= plain.cycles(layer.shape.output_pixels()) / 1.15) return std::nullopt;
  if (!is_affordable(lowering.graph, node, shape)) return std::nullopt;

  fill_transforms(weights);
  weights.importance = channel_importance(lowering.weights, layer);
  weights.direct = std::make_shared<PackedGemm>(lowering, layer, direct);
  const std::string cache_key = "line winograd" + key_part({shape.channels, runs}) + layout.cache_key();
  weights.terms = lowering.weights.derive(layer.weights, cache_key, [&](const Tensor& resident) {
    return transform(resident, shape, weights, *machine.kernels);
  });
  return weights;
}

}  // namespace halfpixel::cpu
