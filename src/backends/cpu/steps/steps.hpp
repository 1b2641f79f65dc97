// How each kind of node becomes steps. A function that returns false has no kernel for the node, and added nothing.
#pragma once

#include <memory>

#include "backends/cpu/lowering.hpp"

namespace halfpixel::cpu {

bool lower_to_kernel(Lowering& lowering, const Node& node);
// Calls the node's own evaluate().
void lower_to_reference(Lowering& lowering, const Node& node);

// Of any type.
bool lower_chain(Lowering& lowering, const Node& node);
bool lower_reduce(Lowering& lowering, const Node& node);
bool lower_arg_reduce(Lowering& lowering, const Node& node);
bool lower_quantized_rows(Lowering& lowering, const Node& node);
bool lower_concat(Lowering& lowering, const Node& node);
bool lower_pad(Lowering& lowering, const Node& node);

// Of float32.
bool lower_float_product(Lowering& lowering, const Node& node);
bool lower_batched_matmul(Lowering& lowering, const Node& node);
bool lower_pool(Lowering& lowering, const Node& node);
bool lower_unary(Lowering& lowering, const Node& node);
bool lower_binary(Lowering& lowering, const Node& node);
bool lower_reduction(Lowering& lowering, const Node& node, Reduce::Kind kind, const Shape& axes);
bool lower_softmax(Lowering& lowering, const Node& node);
bool lower_normalize(Lowering& lowering, const Node& node);
bool lower_attention(Lowering& lowering, const Node& node);
bool lower_resize(Lowering& lowering, const Node& node);
bool lower_rearrange(Lowering& lowering, const Node& node);

// Of 8-bit integers.
bool lower_integer_product(Lowering& lowering, const Node& node);
bool lower_batched_integer_matmul(Lowering& lowering, const Node& node);
bool lower_quantize(Lowering& lowering, const Node& node);
bool lower_quantization_range(Lowering& lowering, const Node& node);
bool lower_dequantize(Lowering& lowering, const Node& node);
bool lower_lookup(Lowering& lowering, const Node& node);
bool lower_quantized_binary(Lowering& lowering, const Node& node);
bool lower_byte_pool(Lowering& lowering, const Node& node);
bool lower_quantized_mean(Lowering& lowering, const Node& node);
bool lower_byte_arg_reduce(Lowering& lowering, const Node& node);
bool lower_byte_resize(Lowering& lowering, const Node& node);

// For a Fused node whose head, at this size, has left its floats in a port with no epilogue.
void lower_epilogue(Lowering& lowering, const Node& node, const Port& from);
// Adds a step that broadcasts an operand of bytes to the shape of its node's result.
Port read_expanded(Lowering& lowering, const Node& node, ValueId operand);
// Between the two forms of an int8 tensor. Exact.
std::unique_ptr<Step> make_sign_flip(const ByteKernels& kernels, const Port& from, const Port& to, const Shape& shape);
// Between the two formats of floats. Exact.
std::unique_ptr<Step> make_conversion(const Machine& machine, const Port& from, const Port& to, const Shape& shape);
// Copies a tensor of this type between ports of any stride. Exact.
std::unique_ptr<Step> make_copy(const Port& from, const Port& to, const TensorType& type);
// Fills a port with the channels that a map lists.
std::unique_ptr<Step> make_shuffle(Lowering& lowering, const ChannelMap& map, const Port& to, FloatFormat format);

}  // namespace halfpixel::cpu
