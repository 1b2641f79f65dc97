// Non-maximum suppression's inner loop, with a better box in each lane. It rounds exactly as ops/nms.cpp does.
#include "kernels/indexing/indexing.hpp"

HWY_BEFORE_NAMESPACE();
namespace halfpixel::cpu::HWY_NAMESPACE {
namespace {

// Each passes over a NaN in `b`.
HWY_INLINE Vec least(Vec a, Vec b) { return hn::IfThenElse(hn::Lt(b, a), b, a); }
HWY_INLINE Vec greatest(Vec a, Vec b) { return hn::IfThenElse(hn::Gt(b, a), b, a); }

}  // namespace

bool overlaps_any(std::span<const BoxGroup> betters, const Measured<float>& box, int32_t label,
                  const Suppression& rule) {
  const Floats lanes;
  const Measured<Vec> b = {hn::Set(lanes, box.x0), hn::Set(lanes, box.y0), hn::Set(lanes, box.x1),
                           hn::Set(lanes, box.y1), hn::Set(lanes, box.area)};
  const Vec extra = hn::Set(lanes, rule.edges == Edges::kPixels ? 1.0F : 0.0F);
  const Vec limit = hn::Set(lanes, rule.max_overlap);
  const bool is_open = rule.edges == Edges::kOpen;
  for (const BoxGroup& group : betters) {
    for (size_t i = 0; i < BoxGroup::kSize; i += kLanes) {
      const Measured<Vec> a = {load(&group.boxes.x0[i]), load(&group.boxes.y0[i]), load(&group.boxes.x1[i]),
                               load(&group.boxes.y1[i]), load(&group.boxes.area[i])};
      const Vec width = hn::Sub(least(a.x1, b.x1), greatest(a.x0, b.x0));
      const Vec height = hn::Sub(least(a.y1, b.y1), greatest(a.y0, b.y0));
      const Vec both = hn::Mul(hn::Add(width, extra), hn::Add(height, extra));
      const Vec share = hn::Div(both, hn::Sub(hn::Add(a.area, b.area), both));
      auto hits = hn::RebindMask(lanes, hn::Eq(hn::LoadU(Ints(), &group.labels[i]), hn::Set(Ints(), label)));
      if (is_open) {
        const auto meet = hn::And(hn::Gt(width, zero()), hn::Gt(height, zero()));
        hits = hn::And(hits, hn::Gt(hn::IfThenElseZero(meet, share), limit));
      } else {
        const auto are_apart =
            hn::Or(hn::Or(hn::Gt(b.x0, a.x1), hn::Lt(b.x1, a.x0)), hn::Or(hn::Gt(b.y0, a.y1), hn::Lt(b.y1, a.y0)));
        hits = hn::AndNot(hn::Le(hn::IfThenZeroElse(are_apart, share), limit), hits);
      }
      if (!hn::AllFalse(lanes, hits)) return true;
    }
  }
  return false;
}

}  // namespace halfpixel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
