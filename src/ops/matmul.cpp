#include "ops/matmul.hpp"

#include "core/error.hpp"
#include "ops/axes.hpp"

namespace halfpixel {

TensorType MatMul::infer(const Operands& in) const {
  in.expect_count(2);
  in.expect_same_dtype(0, 1);
  in.require_float32(0);
  const Shape& a = in.shape(0);
  const Shape& b = in.shape(1);
  if (a.size() < 2 || b.size() < 2) throw invalid("takes matrices, got {} and {}", a, b);
  const int64_t depth = b[b.size() - (transpose_b ? 1 : 2)];
  if (!compatible(a.back(), depth)) {
    throw invalid("its input {} has rows of {} elements, but the other matrix takes {}", a, a.back(), depth);
  }
  Shape shape = broadcast(batch_axes(a), batch_axes(b));
  shape.append({a[a.size() - 2], b[b.size() - (transpose_b ? 2 : 1)]});
  return {in.dtype(0), shape};
}

void MatMul::evaluate(const Operands& in, Tensor& out) const {
  const int64_t rows = out.shape()[out.shape().size() - 2];
  const int64_t columns = out.shape().back();
  const int64_t depth = in.shape(0).back();
  const std::span<float> result = out.values<float>();
  for_each_product(in.shape(0), in.shape(1), out.shape(), [&](int64_t a_matrix, int64_t b_matrix, int64_t matrix) {
    const float* a = in[0].values<float>().data() + a_matrix * rows * depth;
    const float* b = in[1].values<float>().data() + b_matrix * depth * columns;
    for (int64_t m = 0; m < rows; ++m) {
      for (int64_t n = 0; n < columns; ++n) {
        double sum = 0;
        for (int64_t k = 0; k < depth; ++k) {
          sum += static_cast<double>(a[m * depth + k]) * b[transpose_b ? n * depth + k : k * columns + n];
        }
        result[(matrix * rows + m) * columns + n] = static_cast<float>(sum);
      }
    }
  });
}

int64_t MatMul::multiply_adds(const Operands& in, const Shape& out) {
  return out.is_static() && in.shape(0).is_static() ? out.element_count() * in.shape(0).back() : 0;
}

}  // namespace halfpixel
