// The state of a recurrent layer, which is read in one place and written there or in another.
#ifndef INNERTILE_API_CHECKED_STATE_H_
#define INNERTILE_API_CHECKED_STATE_H_

#include "api/checked_heads.h"
#include "api/error.h"

namespace innertile {

struct CheckedState {
  CheckedState() = default;
  CheckedState(const innertile_heads_output& given, const innertile_heads_input& given_initial,
               HeadsShape shape, bool is_kept) {
    const auto checked = [&](const innertile_heads_input& array, std::string_view name,
                             Memory& own) {
      Require(array.type == INNERTILE_F32, name, ".type must be f32");
      return CheckedRows(array, name, shape, own, "");
    };
    if (is_kept) {
      initial = state = checked(AsInput(given), "state", memory);
      memory.footprint.RequireDistinctElements("state");
    }
    if (given_initial.data != nullptr)
      initial = checked(given_initial, "initial_state", initial_memory);
    if (IsInPlace()) initial_memory = {};
  }

  [[nodiscard]] bool IsInPlace() const { return AreTheSame(initial, state); }

  // `out` and `inputs` are the call's other arguments.
  void CheckAddresses(const Memory& out, std::span<const Memory> inputs) const {
    memory.RequirePresent();
    memory.RequireApart(inputs);
    memory.RequireApart(initial_memory);
    RequireApartFrom(out);
  }

  void RequireApartFrom(const Memory& written) const {
    written.RequireApart(memory);
    written.RequireApart(initial_memory);
  }

  RowArray initial = {};
  RowArray state = {};
  Memory memory;
  Memory initial_memory;  // none if it is the state itself
};

}  // namespace innertile

#endif  // INNERTILE_API_CHECKED_STATE_H_
