#pragma once

#include "formats/tflite/node_reader.hpp"

namespace halfpixel::tflite {

// A convolution or a matrix product, with its operands in Halfpixel's layouts.
struct Layer {
  Op op;  // Conv, ConvTranspose or MatMul.
  ValueId x;
  ValueId weights;
  ValueId bias = kAbsent;
  ValueId sizes = kAbsent;  // Of a ConvTranspose's output.
  schema::Activation activation = schema::Activation::NONE;

  // The rest matters only with quantised weights, which are always the operator's input 1.
  size_t x_position = 0;     // Among the operator's inputs.
  int64_t channel_axis = 0;  // Where the file's weights have the output channels.
  bool is_depthwise = false;
  bool asymmetric_inputs = false;                               // How a MatMul quantises a float x.
  schema::ElementType sum_type = schema::ElementType::FLOAT32;  // For an int16 x; FLOAT32 means unset.
};

// Computes in floats, in integers, or with a float x quantised on the fly, as the operands' types ask.
ValueId add_layer(const NodeReader& node, const Layer& layer);

}  // namespace halfpixel::tflite
