#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "graph/builder.hpp"

namespace halfpixel::tflite {

using IntegerFunction = std::function<int64_t(int32_t)>;

// A Lookup of `function` of each raw element of x, saturated to `to`; or x itself, if that would change nothing.
ValueId tabulate(Builder& builder, std::string name, ValueId x, DType to, const IntegerFunction& function);

// The same for a function of two 8-bit tensors, which are broadcast.
ValueId tabulate_pairs(Builder& builder, const std::string& name, ValueId a, ValueId b, DType to,
                       const std::function<int64_t(int32_t, int32_t)>& function);

}  // namespace halfpixel::tflite
