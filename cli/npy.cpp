#include "npy.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "halfpixel/seal.hpp"
#include "messages.hpp"

namespace halfpixel::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kPreambleBytes = kMagic.size() + 4;  // In version 1: the magic, the version and the header's length.
constexpr std::pair<std::string_view, DType> kTypeCodes[] = {
    {"f4", DType::kFloat32},  {"f2", DType::kFloat16}, {"f8", DType::kFloat64}, {"i1", DType::kInt8},
    {"u1", DType::kUint8},    {"i2", DType::kInt16},   {"u2", DType::kUint16},  {"i4", DType::kInt32},
    {"u4", DType::kUint32},   {"i8", DType::kInt64},   {"u8", DType::kUint64},  {"b1", DType::kBool},
    {"V2", DType::kBfloat16},  // The format has no such type. This is how NumPy saves that of ml_dtypes.
};

Error damaged(std::string_view cause) { return invalid("is a damaged .npy file: {}", cause).remedy("save it again"); }

std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw damaged("it is truncated in its header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

struct Header {
  std::optional<DType> dtype;
  bool big_endian = false;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
};

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    for (; !accept("}"); accept(",")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        type(header);
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!*header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = tuple();
      } else {
        throw malformed();
      }
    }
    if (!header.dtype || !header.fortran_order || !header.shape) throw malformed();
    return header;
  }

 private:
  static Error malformed() { return damaged("its header is malformed"); }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw malformed();
  }

  std::string_view string() {
    const std::string_view mark = accept("'") ? "'" : "\"";
    if (mark != "'") expect(mark);
    const size_t length = rest_.find(mark);
    if (length == std::string_view::npos) throw malformed();
    return take(rest_, length + 1).substr(0, length);
  }

  void type(Header& header) {
    const std::string_view spelling = accept("[") ? "record" : string();
    const std::string_view code = spelling.substr(std::min(spelling.find_first_not_of("<>|="), spelling.size()));
    const auto* found = std::ranges::find(kTypeCodes, code, &std::pair<std::string_view, DType>::first);
    if (found == std::end(kTypeCodes)) {
      throw invalid("holds elements of type {}", quote(spelling)).remedy("save an array of floats, integers or bools");
    }
    header.dtype = found->second;
    header.big_endian = spelling.starts_with('>');
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    for (; !accept(")"); accept(",")) {
      int64_t dim = 0;
      const auto [end, failure] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
      if (failure != std::errc() || dim < 0) throw malformed();
      take(rest_, end - rest_.data());
      accept("L");  // Python 2 wrote long integers so.
      shape.push_back(dim);
    }
    return shape;
  }

  std::string_view rest_;
};

// Copies elements whose first axis varies fastest.
void copy_from_fortran_order(std::string_view source, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const size_t width = size_of(tensor.dtype());
  Shape strides = Shape::filled(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  Shape index = Shape::filled(shape.size(), 0);
  int64_t target = 0;
  for (size_t i = 0; i < tensor.size(); ++i) {
    std::memcpy(tensor.data() + target * width, &source[i * width], width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape[axis]) break;
      target -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

// NumPy's readers allow nothing after the elements, and no comment or other key in the header. So the seal is the end
// of the header's padding: the checksum of the bytes before and after it, with a space for a 0 and a tab for a 1.
constexpr size_t kSealBits = 64;

// The seal comes just before the header's newline. 0 if there is no room for it.
size_t seal_offset(std::string_view npy) {
  const size_t newline = npy.find('\n', kPreambleBytes);
  return newline == std::string_view::npos || newline < kSealBits ? 0 : newline - kSealBits;
}

std::string blank_seal(std::string_view npy) {
  const size_t offset = seal_offset(npy);
  const uint64_t sum = checksum(npy.substr(offset + kSealBits), checksum(npy.substr(0, offset)));
  std::string blanks;
  for (size_t bit = 0; bit < kSealBits; ++bit) blanks += (sum >> bit) % 2 == 0 ? ' ' : '\t';
  return blanks;
}

}  // namespace

std::filesystem::path output_path(const std::filesystem::path& folder, size_t index) {
  return folder / fmt::format("output_{}.npy", index);
}

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor decode_npy(std::string_view bytes) {
  take(bytes, kMagic.size());
  const int version = static_cast<uint8_t>(take(bytes, 2).front());
  if (version < 1 || version > 3) throw invalid("is a .npy file of version {}, and only 1 to 3 are known", version);
  uint32_t header_length = 0;
  const std::string_view length_bytes = take(bytes, version == 1 ? 2 : 4);
  std::memcpy(&header_length, length_bytes.data(), length_bytes.size());
  const Header header = HeaderParser(take(bytes, header_length)).parse();

  const size_t width = size_of(*header.dtype);
  const auto count = static_cast<size_t>(header.shape->element_count());
  if (bytes.size() % width != 0 || bytes.size() / width != count) {
    throw damaged(fmt::format("it is {}, with {} bytes for {} {}",
                              bytes.size() / width < count ? "truncated" : "too long", bytes.size(),
                              to_string(*header.dtype), to_string(*header.shape)));
  }
  Tensor tensor = Tensor::from_bytes(*header.dtype, *header.shape, std::as_bytes(std::span(bytes)));
  if (*header.fortran_order) copy_from_fortran_order(bytes, tensor);
  const std::span<std::byte> stored(tensor.data(), tensor.byte_size());
  if (header.big_endian) {
    for (size_t i = 0; i < count; ++i) std::ranges::reverse(stored.subspan(i * width, width));
  }
  if (tensor.dtype() == DType::kBool) {
    for (std::byte& flag : stored) flag = std::byte{flag != std::byte{0}};
  }
  return tensor;
}

std::string encode_npy(const Tensor& tensor) {
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), &std::pair<std::string_view, DType>::second);
  std::string dims;
  for (const int64_t dim : tensor.shape()) dims += fmt::format("{},", dim);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', type->first, dims);
  // Spaces and a newline bring the elements to a multiple of 64 bytes.
  header.append(63 - (kPreambleBytes + header.size()) % 64 + kSealBits, ' ').push_back('\n');
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  bytes += header;
  bytes.append(reinterpret_cast<const char*>(tensor.data()), tensor.byte_size());
  bytes.replace(seal_offset(bytes), kSealBits, blank_seal(bytes));
  return bytes;
}

bool is_sealed_npy(std::string_view bytes) {
  const size_t offset = seal_offset(bytes);
  return offset > 0 && bytes.substr(offset, kSealBits) == blank_seal(bytes);
}

}  // namespace halfpixel::cli
