// The command line's loops over a tensor's elements or a photo's pixels.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "halfpixel/tensor.hpp"

namespace halfpixel::cli {

// The same on every run. Floats lie in [0, 1) and bytes take any value. Wider integers are 0 or 1, which is safe for
// an index or a mask.
Tensor noise(DType dtype, const Shape& shape);

struct Statistics {
  double min = 0;
  double max = 0;
  double mean = 0;
};

struct Summary {
  std::optional<Statistics> finite;  // Of the finite elements, if there are any.
  size_t non_finite = 0;
};

Summary summarize(const Tensor& tensor);

// Lays RGBA pixels over white, as a viewer shows them.
void flatten_alpha(std::span<uint8_t> rgba);

}  // namespace halfpixel::cli
