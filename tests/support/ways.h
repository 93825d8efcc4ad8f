// Every way in which the C interface can run a problem, behind one call.
#ifndef INNERTILE_TESTS_SUPPORT_WAYS_H_
#define INNERTILE_TESTS_SUPPORT_WAYS_H_

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string_view>

#include "innertile/innertile.h"

namespace innertile::test {

enum class Way : uint8_t { kMatmul, kPlan, kParallelFor, kJobAtOnce, kJobInTurn };

inline constexpr std::array kWays = {Way::kMatmul, Way::kPlan, Way::kParallelFor, Way::kJobAtOnce,
                                     Way::kJobInTurn};

std::ostream& operator<<(std::ostream& out, Way way);

// Jobs get guarded, poisoned scratch of exactly the size that they ask for.
innertile_status Multiply(const innertile_problem& problem, Way way = Way::kMatmul);
// These have no plans, so kPlan is the plain call too.
innertile_status Attend(const innertile_attention_problem& problem, Way way = Way::kMatmul);
innertile_status Recur(const innertile_linear_attention_problem& problem, Way way = Way::kMatmul);
innertile_status Convolve(const innertile_causal_conv_problem& problem, Way way = Way::kMatmul);

// Calls body(0) to body(threads - 1), each on a new thread, and waits for them.
void OnThreads(int threads, const std::function<void(int)>& body);

// An innertile_parallel_for that starts new threads.
void SpawnThreads(void* context, int32_t threads, void (*work)(void*), void* argument);

using PackedWeights = std::unique_ptr<innertile_weights, decltype(&innertile_weights_free)>;

// These throw if the library refuses.
PackedWeights Pack(const innertile_packing& packing);
PackedWeights InPlace(const innertile_packing& packing);

// Fails with the library's message.
testing::AssertionResult Succeeded(innertile_status status);

// Whether this is a refusal of the arguments, with `word` as a whole word of its message.
testing::AssertionResult Refused(innertile_status status, std::string_view word);

}  // namespace innertile::test

#endif  // INNERTILE_TESTS_SUPPORT_WAYS_H_
