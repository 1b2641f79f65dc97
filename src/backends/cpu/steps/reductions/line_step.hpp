// What the steps that work along one axis of floats share: how a tensor becomes Lines, and how threads divide it.
#pragma once

#include "backends/cpu/lowering.hpp"
#include "ops/axes.hpp"

namespace halfpixel::cpu {

// The input is [outer, length, inner]. If inner is 1 its lines are rows, and otherwise they lie side by side. Short
// rows would leave vectors part empty and spend their time combining lanes, so they are transposed first.
class LineStep : public Step {
 public:
  // The input port's pixels are rows, or have `inner` channels.
  LineStep(const Kernels& table, const AroundAxis& axis, const Port& from);

  void run(const Task& task) const final;

 protected:
  // The lines start at this index of the outer and the inner axis. They lie along the former if inner is 1.
  virtual void run_lines(const Task& task, const Lines& lines, int64_t outer, int64_t inner) const = 0;

  const Kernels& kernels;
  const AroundAxis x;

 private:
  void run_rows(const Task& task, Interval rows) const;

  int64_t strips_ = 1;  // That the inner axis is cut into, where the outer one has too few units.
  bool transposes_;
};

// How such a step may read a tensor of this shape.
Access access_to_lines(const AroundAxis& axis, const Shape& shape);

}  // namespace halfpixel::cpu
