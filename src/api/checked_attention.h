// Checks every argument of the caller's attention problem, and makes the planner's from it.
#ifndef INNERTILE_API_CHECKED_ATTENTION_H_
#define INNERTILE_API_CHECKED_ATTENTION_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "api/current.h"
#include "api/footprint.h"
#include "innertile/innertile.h"
#include "runtime/attention/attention_loop.h"

namespace innertile {

class CheckedAttention {
 public:
  // Looks at no data.
  explicit CheckedAttention(const innertile_attention_problem* problem);

  [[nodiscard]] const AttentionShape& problem() const { return problem_; }
  [[nodiscard]] bool WritesNothing() const { return out_.footprint.IsEmpty(); }

  // Checks the addresses, and the list of cache rows.
  [[nodiscard]] AttentionCall Call() const;

  // Fails if the scratch holds part of an operand.
  void RequireApart(const void* scratch, int64_t bytes) const;

 private:
  struct Memory {
    std::string_view name;
    const void* data;
    Footprint footprint;
  };

  void RequireApartFromInputs(const Memory& written) const;

  Current<innertile_attention_problem> current_;
  const innertile_attention_problem& given_;
  AttentionShape problem_;
  std::array<Memory, 8> inputs_;
  Memory out_;
};

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_ATTENTION_H_
