/* Takes the place of an exported LSTM's model.c. Its first output is whether the kernels' sigmoid is that of
 * arith/lstm.h for every int16, and the next seven say the same of tanh, with 0 to 6 integer bits. */
#include "exported.c"

enum { kBatch = 256, kFunctions = 8 };

static int matches(int32_t function) {
  static HpHalfword values[kBatch];
  for (int32_t first = INT16_MIN; first <= INT16_MAX; first += kBatch) {
    for (int32_t i = 0; i < kBatch; ++i) values[i] = (int16_t)(first + i);
    if (function == 0) {
      hp_sigmoids(layer0.sigmoids, kBatch, values);
    } else {
      hp_tanhs(layer0.sigmoids, function - 1, kBatch, values);
    }
    for (int32_t i = 0; i < kBatch; ++i) {
      if (values[i] != (function == 0 ? hp_sigmoid_16(first + i) : hp_tanh_16(first + i, function - 1))) return 0;
    }
  }
  return 1;
}

void model_run(void* arena) {
  for (int32_t function = 0; function < kFunctions; ++function)
    model_output_0(arena)[function] = (int8_t)matches(function);
}
