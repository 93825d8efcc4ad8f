// Checks every argument of the caller's attention problem, and makes the planner's from it.
#ifndef INNERTILE_API_CHECKED_ATTENTION_H_
#define INNERTILE_API_CHECKED_ATTENTION_H_

#include <array>
#include <cstdint>

#include "api/checked_heads.h"
#include "api/current.h"
#include "innertile/innertile.h"
#include "runtime/attention/attention_job.h"

namespace innertile {

class CheckedAttention {
 public:
  using Plan = AttentionPlan;
  using Job = AttentionJob;
  static constexpr bool kMayUseAmx = true;

  // This looks at no data.
  explicit CheckedAttention(const innertile_attention_problem* problem);

  [[nodiscard]] const AttentionShape& problem() const { return problem_; }
  [[nodiscard]] bool WritesNothing() const { return out_.footprint.IsEmpty(); }

  // Checks the addresses, and the list of cache rows.
  [[nodiscard]] AttentionCall Call() const;

  void RequireApart(const Memory& scratch) const {
    scratch.RequireApart(inputs_);
    scratch.RequireApart(out_);
  }

 private:
  Current<innertile_attention_problem> current_;
  const innertile_attention_problem& given_;
  AttentionShape problem_;
  std::array<Memory, 8> inputs_;
  Memory out_;
};

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_ATTENTION_H_
