#include "backends/cpu/steps/steps.hpp"

#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/matmul.hpp"
#include "ops/pad.hpp"
#include "ops/pool.hpp"
#include "ops/rearrange.hpp"
#include "ops/resize.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"

namespace halfpixel::cpu {

bool lower_to_kernel(Lowering& lowering, const Node& node) {
  const Op& op = node.op;
  if (op.is<Concat>()) return lower_concat(lowering, node);
  if (op.is<Pad>()) return lower_pad(lowering, node);
  if (node.input(0) == kAbsent || lowering.graph.dtype(node.inputs[0]) != DType::kFloat32) return false;
  if (op.is<Conv>()) return lower_conv(lowering, node);
  if (op.is<MatMul>()) return lower_matmul(lowering, node);
  if (op.is<Pool>()) return lower_pool(lowering, node);
  if (op.is<Unary>()) return lower_unary(lowering, node);
  if (op.is<Binary>()) return lower_binary(lowering, node);
  if (op.is<Reduce>()) return lower_reduce(lowering, node);
  if (op.is<ArgReduce>()) return lower_arg_reduce(lowering, node);
  if (op.is<Softmax>()) return lower_softmax(lowering, node);
  if (op.is<Resize>()) return lower_resize(lowering, node);
  if (op.is<Transpose, Slice, Expand, Tile, DepthToSpace, SpaceToDepth>()) return lower_rearrange(lowering, node);
  return false;
}

}  // namespace halfpixel::cpu
