#include "formats/mnn/weights.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/deferred.hpp"
#include "core/error.hpp"
#include "core/integers.hpp"

namespace halfpixel::mnn {
namespace {

enum Encoding : int32_t { kPalette = 1, kSparse = 2, kHalves = 3, kBytes = 4 };
// In a file of weights, the parts of a compressed convolution come in this order.
enum Part : size_t { kBuffer, kScales, kBias, kPositions };

// Takes the fields of a compressed buffer, front to back.
class Cursor {
 public:
  explicit Cursor(std::span<const std::byte> bytes) : rest_(bytes) {}

  template <class T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof(T)).data(), sizeof(T));
    return value;
  }

  // A rank, then that many dimensions.
  Shape shape(bool is_wide) {
    Shape dims;
    for (auto left = number<uint8_t>(); left > 0; --left) {
      dims.push_back(is_wide ? number<uint32_t>() : number<uint16_t>());
    }
    if (dims.empty() || dims.element_count() == 0) throw damaged(invalid("its compressed weights have shape {}", dims));
    check_limits(dims);
    return dims;
  }

  // In ascending order, whatever the file's.
  std::vector<int8_t> palette() {
    const auto size = number<uint8_t>();
    std::vector<int8_t> codes(size == 0 ? 256 : size);
    for (int8_t& code : codes) code = number<int8_t>();
    std::ranges::sort(codes);
    return codes;
  }

  // Numbers of up to 8 bits, packed with the high bit first.
  std::vector<uint8_t> packed(int64_t count, uint32_t bits) {
    if (bits < 1 || bits > 8) throw damaged(invalid("its compressed weights have fields of {} bits", bits));
    const std::byte* next = take(ceil_div(count * bits, 8)).data();
    std::vector<uint8_t> numbers(count);
    uint32_t window = 0;
    uint32_t held = 0;
    for (uint8_t& number : numbers) {
      if (held < bits) {
        window = window << 8U | std::to_integer<uint32_t>(*next++);
        held += 8;
      }
      held -= bits;
      number = static_cast<uint8_t>(window >> held & ((1U << bits) - 1));
    }
    return numbers;
  }

  std::span<const std::byte> take(uint64_t count) {
    if (count > rest_.size()) throw damaged(invalid("its compressed weights end too soon"));
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

 private:
  std::span<const std::byte> rest_;
};

uint32_t index_bits(const std::vector<int8_t>& palette) {
  return std::max<uint32_t>(std::bit_width(palette.size() - 1), 1);
}

int8_t look_up(const std::vector<int8_t>& palette, uint8_t index) {
  if (index >= palette.size()) throw damaged(invalid("a weight is entry {} of a palette of {}", index, palette.size()));
  return palette[index];
}

// Shape, palette, and an index for each weight.
Tensor decode_palette(ModelFile& file, const Stored& buffer, bool wide_shape) {
  Cursor cursor(buffer.bytes);
  const int64_t count = cursor.shape(wide_shape).element_count();
  const std::vector<int8_t> palette = cursor.palette();
  const Stored packed = {buffer.file, cursor.take(ceil_div(count * index_bits(palette), 8))};
  file.count_expanded(count);
  const auto decode = [count, palette](std::span<const Tensor> in) {
    const std::vector<uint8_t> indices = Cursor({in[0].data(), in[0].size()}).packed(count, index_bits(palette));
    Tensor codes = Tensor::uninitialized(DType::kInt8, {count});
    std::ranges::transform(indices, codes.values<int8_t>().begin(), [&](uint8_t i) { return look_up(palette, i); });
    return codes;
  };
  const std::string name = std::string("palette ").append(palette.begin(), palette.end());
  return Deferred::computed({DType::kInt8, {count}}, name, {packed.list(DType::kUint8)}, decode);
}

// Shape, a count, the gaps between that many positions, palette, and an index for each position.
Tensor decode_sparse(ModelFile& file, Cursor cursor, bool wide_shape, const std::vector<float>& scales) {
  const Shape shape = cursor.shape(wide_shape);
  const int64_t count = shape.element_count();
  const auto listed = cursor.number<uint32_t>();
  const std::vector<uint8_t> gaps = cursor.packed(listed, cursor.number<uint8_t>());
  const std::vector<int8_t> palette = cursor.palette();
  const std::vector<uint8_t> indices = cursor.packed(listed, index_bits(palette));
  file.count_expanded(count);
  Tensor result(DType::kInt8, {count});
  const std::span<int8_t> codes = result.values<int8_t>();

  // With a (least weight, scale) pair for each row, the weights that are not listed take the code nearest to 0.
  for (int64_t row = 0; std::ssize(scales) == 2 * shape[0] && row < shape[0]; ++row) {
    const float scale = scales[2 * row + 1];
    const float steps = scale > 1e-6F ? std::round(-scales[2 * row] / scale) : 0;
    const float code = steps - static_cast<float>(1U << (index_bits(palette) - 1));
    std::ranges::fill(codes.subspan(row * (count / shape[0]), count / shape[0]),
                      static_cast<int8_t>(std::fmin(std::fmax(code, INT8_MIN), INT8_MAX)));
  }
  int64_t position = 0;
  for (size_t i = 0; i < listed; ++i) {
    position += gaps[i];
    if (position >= count) throw damaged(invalid("a sparse weight lies at {}, past the last of {}", position, count));
    codes[position] = look_up(palette, indices[i]);
  }
  return result;
}

std::vector<float> read_scales(ModelFile& file, const schema::ConvOptions& options) {
  const schema::Compressed& compressed = *options.compressed();
  const Tensor scales = compressed.scales_are_halves()
                            ? file.stored(compressed.half_scales(), options.external(), kScales)
                                  .list(DType::kFloat16)
                                  .cast(DType::kFloat32)
                            : file.stored(compressed.scales(), options.external(), kScales).list(DType::kFloat32);
  return {scales.values<float>().begin(), scales.values<float>().end()};
}

// Pruned float weights: the scales are their values.
Tensor scatter_pruned(ModelFile& file, const schema::ConvOptions& options, const Tensor& positions) {
  const std::vector<float> values = read_scales(file, options);
  const uint32_t count = options.compressed()->dense_count();
  if (values.size() != positions.size()) {
    throw damaged(invalid("lists {} positions for {} sparse weights", positions.size(), values.size()));
  }
  file.count_expanded(count);
  Tensor weights(DType::kFloat32, {count});
  for (size_t i = 0; const uint32_t position : positions.values<uint32_t>()) {
    if (position >= count) throw damaged(invalid("a sparse weight lies at {}, past the last of {}", position, count));
    weights.values<float>()[position] = values[i++];
  }
  return weights;
}

// The members of CodedWeights, in order.
Tensor expand_blocks(std::span<const Tensor> in) {
  Tensor result = Tensor::uninitialized(DType::kFloat32, in[0].shape());
  const std::span<const int8_t> codes = in[0].values<int8_t>();
  const std::span<const float> scales = in[1].values<float>();
  const std::span<const float> offsets = in[2].values<float>();
  const std::span<float> weights = result.values<float>();
  const size_t size = codes.size() / scales.size();
  for (size_t block = 0; block < scales.size(); ++block) {
    const float offset = offsets.empty() ? 0 : offsets[block];
    for (size_t i = block * size; i < (block + 1) * size; ++i) {
      weights[i] = static_cast<float>(codes[i]) * scales[block] + offset;
    }
  }
  return result;
}

Tensor expand(const CodedWeights& coded) {
  const auto list = [](const std::vector<float>& numbers) { return Tensor::from({std::ssize(numbers)}, numbers); };
  return Deferred::computed({DType::kFloat32, coded.codes.shape()}, "expand blocks",
                            {coded.codes, list(coded.scales), list(coded.offsets)}, expand_blocks);
}

Stored pruned_positions(ModelFile& file, const schema::ConvOptions& options) {
  return file.stored(options.compressed()->positions(), options.external(), kPositions);
}

Tensor read_codes(ModelFile& file, const schema::ConvOptions& options, const std::vector<float>& scales) {
  const schema::Compressed& compressed = *options.compressed();
  const Stored buffer = file.stored(compressed.buffer(), options.external(), kBuffer);
  // Some tools leave the codes where the oldest int8 models have them.
  if (buffer.empty() && options.int8() != nullptr) return file.stored(options.int8()->weights()).list(DType::kInt8);
  switch (compressed.encoding()) {
    case kPalette: return decode_palette(file, buffer, compressed.wide_shape());
    case kSparse: return decode_sparse(file, Cursor(buffer.bytes), compressed.wide_shape(), scales);
    case kBytes: file.count_expanded(std::ssize(buffer.bytes)); return buffer.list(DType::kInt8);
    default: throw unsupported("its weights have the unknown encoding {}", compressed.encoding());
  }
}

}  // namespace

std::optional<CodedWeights> coded_weights(ModelFile& file, const schema::ConvOptions& options) {
  const schema::Compressed* compressed = options.compressed();
  if (compressed == nullptr || compressed->encoding() == kHalves || !pruned_positions(file, options).empty()) {
    return std::nullopt;
  }
  const std::vector<float> numbers = read_scales(file, options);
  CodedWeights coded{read_codes(file, options, numbers), {}, {}};
  const bool has_no_factor = std::abs(compressed->factor()) < 1e-6F;
  const bool is_old_bytes = compressed->encoding() == kBytes && compressed->lowest_code() == 0 && has_no_factor;
  const float factor = has_no_factor ? 1 : compressed->factor();
  if (compressed->has_offsets() != 0 || is_old_bytes) {
    // Each pair is the weight that the lowest code stands for, and the scale. Old files leave that code out.
    const auto lowest =
        static_cast<float>(compressed->lowest_code() == 0 ? INT8_MIN : std::min(compressed->lowest_code(), 0));
    for (size_t i = 0; i + 1 < numbers.size(); i += 2) {
      coded.offsets.push_back((numbers[i] - lowest * numbers[i + 1]) * factor);
      coded.scales.push_back(numbers[i + 1] * factor);
    }
  } else {
    for (const float scale : numbers) coded.scales.push_back(scale * factor);
  }
  if (coded.scales.empty() || coded.codes.size() % coded.scales.size() != 0) {
    throw damaged(invalid("has {} scales for {} compressed weights", coded.scales.size(), coded.codes.size()));
  }
  return coded;
}

Tensor float_weights(ModelFile& file, const schema::ConvOptions& options) {
  const schema::Compressed* compressed = options.compressed();
  if (compressed == nullptr) return file.stored(options.weights(), options.external()).list(DType::kFloat32);
  if (const std::optional<CodedWeights> coded = coded_weights(file, options)) return expand(*coded);
  if (const Stored positions = pruned_positions(file, options); !positions.empty()) {
    return scatter_pruned(file, options, positions.list(DType::kUint32));
  }
  const Tensor halves = file.stored(compressed->buffer(), options.external(), kBuffer).list(DType::kFloat16);
  file.count_expanded(std::ssize(halves));
  return halves.cast(DType::kFloat32);
}

Tensor float_bias(ModelFile& file, const schema::ConvOptions& options) {
  const size_t part = options.compressed() != nullptr ? size_t{kBias} : 1;
  return file.stored(options.bias(), options.external(), part).list(DType::kFloat32);
}

}  // namespace halfpixel::mnn
