// Pools of bytes, of int16, and the maximum of float64.
#include "backends/cpu/steps/byte_step.hpp"
#include "backends/cpu/steps/products/conv_shape.hpp"
#include "backends/cpu/steps/steps.hpp"
#include "core/memory.hpp"
#include "kernels/products/wide.hpp"
#include "ops/pool.hpp"

namespace halfpixel::cpu {
namespace {

constexpr int64_t kPointerBytes = sizeof(void*);

class StripPool : public ByteStep {
 public:
  StripPool(Lowering& lowering, const Node& node, const ConvShape& window) : ByteStep(lowering), shape(window) {
    inputs = {lowering.read_unsigned(node.inputs[0])};
    inputs[0].is_by_rows = shape.strips_read_by_rows();
    cycles = static_cast<double>(shape.output_pixels() * shape.most_rows_inside()) *
             static_cast<double>(shape.across.kernel) * (2 + static_cast<double>(shape.channels) / 32);
  }

  void run(const Task& task) const final {
    for (int64_t y = task.units.begin; y < task.units.end;) {
      const Strip at = shape.strip({y, y + std::min(task.units.end - y, task.outputs[0].rows_together(y))});
      pool(task, at);
      look_up(task.outputs[0].byte_row(y), at.across.output * shape.channels);
      y = at.rows.end;
    }
  }

 protected:
  virtual void pool(const Task& task, const Strip& at) const = 0;
  Interval own_rows_needed(Interval rows) const final { return shape.rows_needed(rows); }

  ConvShape shape;
};

// Down the rows into a padded line, and then across it. Padding is 0, which no byte is below.
class ByteMaxPool final : public StripPool {
 public:
  ByteMaxPool(Lowering& lowering, const Node& node, const ConvShape& window)
      : StripPool(lowering, node, window),
        line_bytes_(round_up(padded_length(shape.widest()) * shape.channels, kAlignment)) {
    scratch_bytes = line_bytes_ + std::max(shape.most_rows_inside(), shape.across.kernel) * kPointerBytes;
  }

 private:
  void pool(const Task& task, const Strip& at) const override {
    auto* line = reinterpret_cast<uint8_t*>(task.scratch);
    auto* taps = reinterpret_cast<const uint8_t**>(task.scratch + line_bytes_);
    const WindowAxis& across = at.across;
    const int64_t channels = shape.channels;
    const Interval columns = filled_cells(across);
    const int64_t count = list_rows(task.inputs[0], shape, at, shape.row_taps(at), taps);
    for (int64_t row = 0; row < count; ++row) taps[row] += first_input(across) * channels;
    std::fill_n(line, columns.begin * channels, 0);
    bytes.maximum(taps, count, line + columns.begin * channels, columns.size() * channels);
    std::fill(line + columns.end * channels, line + padded_length(across) * channels, 0);
    // With a stride of 1, the outputs of a row are one run.
    const int64_t together = across.stride == 1 ? across.output : 1;
    uint8_t* to = task.outputs[0].byte_row(at.rows.begin);
    for (int64_t x = 0; x < across.output; x += together) {
      for (int64_t k = 0; k < across.kernel; ++k) taps[k] = line + (across.source(x, k) + across.pad_begin) * channels;
      bytes.maximum(taps, across.kernel, to + x * channels, together * channels);
    }
  }

  int64_t line_bytes_;
};

class AnyPool final : public StripPool {
 public:
  AnyPool(Lowering& lowering, const Node& node, const ConvShape& window)
      : StripPool(lowering, node, window),
        op_(*head_of(node.op).as<Pool>()),
        dtype_(lowering.graph.dtype(node.inputs[0])),
        kernel_(lowering.machine.kernels->wide->pool) {
    scratch_bytes = shape.most_rows_inside() * kPointerBytes;
  }

 private:
  View in_bytes(View view) const {
    view.stride *= static_cast<int64_t>(size_of(dtype_));
    return view;
  }

  void pool(const Task& task, const Strip& at) const override {
    const auto rows = reinterpret_cast<const std::byte**>(task.scratch);
    kernel_({.dtype = dtype_,
             .is_average = op_.kind == Pool::Kind::kAverage,
             .rows = rows,
             .count = list_rows(in_bytes(task.inputs[0]), shape, at, shape.row_taps(at), rows),
             .across = at.across,
             .channels = shape.channels,
             .counted_rows = op_.counted_taps(shape.deep, at.frame) * op_.counted_taps(shape.down, at.row),
             .counted_columns = op_.counted_cells(shape.across)},
            in_bytes(task.outputs[0]).row_of<std::byte>(at.rows.begin));
  }

  Pool op_;
  DType dtype_;
  decltype(WideKernels::pool) kernel_;
};

// A sum, with half its divisor, must fit in 32 bits.
bool can_average(const ConvShape& shape, DType dtype) {
  const double taps = static_cast<double>(shape.window_rows()) * static_cast<double>(shape.across.kernel);
  return is_quantized_type(dtype) && taps * (is_byte(dtype) ? 256 : 32769) <= INT32_MAX;
}

}  // namespace

bool lower_byte_pool(Lowering& lowering, const Node& node) {
  const Pool& pool = *head_of(node.op).as<Pool>();
  const DType dtype = lowering.graph.dtype(node.inputs[0]);
  const ConvShape shape = window_shape(pool.window, lowering.graph.shape(node.inputs[0]), pool.kernel);
  const bool is_max = pool.kind == Pool::Kind::kMax;
  if (is_max ? !is_quantized_type(dtype) && dtype != DType::kFloat64 : !can_average(shape, dtype)) return false;
  std::unique_ptr<StripPool> step;
  if (is_max && is_byte(dtype) && shape.can_be_staged()) {
    step = std::make_unique<ByteMaxPool>(lowering, node, shape);
  } else {
    step = std::make_unique<AnyPool>(lowering, node, shape);
  }
  step->open_output(lowering, node);
  lowering.emit(std::move(step), node, is_byte(dtype) ? "byte pool" : "wide pool");
  return true;
}

}  // namespace halfpixel::cpu
