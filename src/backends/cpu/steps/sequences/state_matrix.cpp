#include "backends/cpu/steps/sequences/state_matrix.hpp"

#include <cstring>

namespace halfpixel::cpu {
namespace {

const GemmKernel& kernel_for(const Machine& machine, DType dtype, int64_t depth, int64_t outputs) {
  if (dtype == DType::kFloat32) return *machine.kernels->gemm[0];
  return choose_kernel(machine, {DType::kUint8, outputs, 1, [=](const GemmKernel&) { return GemmDepth{1, depth}; }});
}

}  // namespace

StateMatrix::StateMatrix(Lowering& lowering, ValueId matrix, Interval columns)
    : depth_(lowering.graph.shape(matrix)[0]),
      all_columns_(lowering.graph.shape(matrix)[1]),
      columns_(columns),
      layout_(kernel_for(lowering.machine, lowering.graph.dtype(matrix), depth_, columns.size()), columns.size(),
              {1, depth_}, lowering.machine.cache_bytes),
      offsets_(layout_.word_offsets(1, 0)),
      multiply_row_(lowering.machine.table_of(layout_.kernel()).recurrent->row_kernel(layout_.kernel())) {
  const Tensor* constant = lowering.graph.constant(matrix);
  if (constant == nullptr) return;
  const std::string key = "recurrent " + layout_.cache_key() + key_part({columns.begin, columns.end});
  packed_ = lowering.weights.derive(*constant, key, [&](const Tensor& resident) { return packed_with_sums(resident); });
}

void StateMatrix::pack(const std::byte* matrix, std::byte* to) const {
  layout_.pack({matrix + columns_.begin * kFloatBytes, 1, all_columns_, 0, {}}, kFloatBytes, to);
}

Tensor StateMatrix::packed_with_sums(const Tensor& matrix) const {
  const bool is_float = matrix.dtype() == DType::kFloat32;
  const int64_t sums_bytes = is_float ? 0 : padded_row(columns_.size()) * static_cast<int64_t>(sizeof(int32_t));
  Tensor packed = Tensor::uninitialized(DType::kUint8, {bytes() + sums_bytes});
  std::memset(packed.data() + layout_.bytes(), 0, kSlackBytes + sums_bytes);
  if (is_float) {
    pack(matrix.data(), packed.data());
    return packed;
  }
  constexpr uint8_t kSignBit = 128;
  const std::vector<int32_t> zero_points(columns_.size(), kSignBit);
  layout_.pack({matrix.data() + columns_.begin, 1, all_columns_, 0, {}, zero_points.data(), kSignBit}, 1,
               packed.data());
  auto* sums = reinterpret_cast<uint32_t*>(packed.data() + bytes());
  const int8_t* row = matrix.values<int8_t>().data() + columns_.begin;
  for (int64_t k = 0; k < depth_; ++k, row += all_columns_) {
    for (int64_t n = 0; n < columns_.size(); ++n) sums[n] += static_cast<uint32_t>(int32_t{row[n]});
  }
  return packed;
}

GemmArgs StateMatrix::arguments(const void* rows, const std::byte* packed, int64_t panel) const {
  return {.input = static_cast<const std::byte*>(rows),
          .pixel_step = padded_row(depth_),
          .steps = layout_.steps(),
          .offsets = offsets_.data(),
          .is_consecutive = true,
          .run_steps = layout_.steps(),
          .weights = packed + layout_.offset(panel)};
}

void StateMatrix::multiply_alone(const void* row, const std::byte* packed, const void* bias, void* sums,
                                 bool is_backwards) const {
  for (int64_t turn = 0; turn < layout_.count(); ++turn) {
    const int64_t panel = panel_at(turn, is_backwards);
    const Interval own = layout_.outputs(panel);
    const int64_t first = own.begin * layout_.kernel().sum_bytes;
    const void* own_bias = bias != nullptr ? static_cast<const std::byte*>(bias) + first : nullptr;
    multiply_row_({row, layout_.steps(), packed + layout_.offset(panel), own.size(), own_bias},
                  static_cast<std::byte*>(sums) + first);
  }
}

void StateMatrix::multiply(const std::byte* packed, const float* bias, bool is_alone,
                           const RowProducts<float, float>& work) const {
  if (is_alone) return multiply_alone(work.rows, packed, bias, work.sums, work.is_backwards);
  for (int64_t turn = 0; turn < layout_.count(); ++turn) {
    const int64_t panel = panel_at(turn, work.is_backwards);
    const Interval own = layout_.outputs(panel);
    GemmArgs args = arguments(work.rows, packed, panel);
    args.bias = bias != nullptr ? bias + own.begin : nullptr;
    layout_.kernel().multiply_floats(args, {work.sums + own.begin, work.sums_stride, work.count, own.size()});
  }
}

void StateMatrix::multiply(const int32_t* bias, const RowProducts<uint8_t, int32_t>& work, std::byte* staged) const {
  const GemmKernel& kernel = layout_.kernel();
  const auto* rows = reinterpret_cast<const std::byte*>(work.rows);
  if (!kernel.reads_in_place) {
    kernel.stage(rows, padded_row(depth_), work.count, padded_row(depth_), staged);
    rows = staged;
  }
  if (work.count == 1 && multiply_row_ != nullptr)
    return multiply_alone(rows, packed(), bias, work.sums, work.is_backwards);
  for (int64_t turn = 0; turn < layout_.count(); ++turn) {
    const int64_t panel = panel_at(turn, work.is_backwards);
    const Interval own = layout_.outputs(panel);
    kernel.multiply_integers(arguments(rows, packed(), panel),
                             {reinterpret_cast<std::byte*>(work.sums + own.begin), work.sums_stride, work.count,
                              round_up(own.size(), kernel.lanes), bias + own.begin});
  }
}

}  // namespace halfpixel::cpu
