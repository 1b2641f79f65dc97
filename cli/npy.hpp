// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "halfpixel/tensor.hpp"

namespace halfpixel::cli {

bool is_npy(std::string_view bytes);
// Takes either byte order, and C or Fortran order.
Tensor decode_npy(std::string_view bytes);
std::string encode_npy(const Tensor& tensor);

}  // namespace halfpixel::cli
