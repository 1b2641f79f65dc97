#include "micro/fitting.hpp"

#include <algorithm>
#include <utility>

#include "micro/lowering.hpp"

namespace halfpixel::micro {

Fitted fit(const Graph& graph, const Signature& signature, const Target& target, std::optional<size_t> ram) {
  Program program = lower(graph, signature, target);
  int64_t least = INT64_MAX;
  if (program.has_lean_form) {
    Target lean_target = target;
    lean_target.is_lean = true;
    Program lean = lower(graph, signature, lean_target);
    const int64_t usual_least = least_arena_bytes(program);
    least = least_arena_bytes(lean);
    if (ram && std::cmp_less(*ram, usual_least) && least < usual_least) program = std::move(lean);
  }
  MemoryPlan plan = plan_memory(program, ram);
  plan.least_arena_bytes = std::min(plan.least_arena_bytes, least);
  return {std::move(program), std::move(plan)};
}

}  // namespace halfpixel::micro
