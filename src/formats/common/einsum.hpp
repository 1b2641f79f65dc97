#pragma once

#include <string_view>
#include <vector>

#include "graph/builder.hpp"

namespace halfpixel {

// An Einstein summation such as "bchw,bkc->bkhw", as Transposes, sums and MatMuls.
ValueId einsum(Builder& builder, std::string_view equation, const ValueIds& operands);

}  // namespace halfpixel
