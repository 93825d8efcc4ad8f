// One product: Innertile, its peers and the machine's limit, checked and then timed in turn.
#ifndef INNERTILE_BENCH_COMPARISON_H_
#define INNERTILE_BENCH_COMPARISON_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "measure/reference.h"
#include "measure/rounds.h"
#include "measure/statistics.h"
#include "measure/table.h"
#include "measure/workload.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {

// Against the bandwidth, rates are the streamed operand's bytes per second, and otherwise
// operations per second. The roofline is the peak, or what the bandwidth allows if that is less.
enum class Limit : uint8_t { kNone, kPeak, kBandwidth, kRoofline };

// How Innertile stands against one peer, or against the fastest of several.
struct Lead {
  std::optional<measure::Summary> ratio;  // to the fastest exact variant that was timed
  bool hopeless = false;                  // some variant was dropped as far too slow

  [[nodiscard]] measure::Cell ToCell() const;
  [[nodiscard]] Verdict AtLeast(double target) const;
};

struct PeerResult {
  measure::Cell rate;
  Lead lead;
  measure::Samples samples;  // empty unless it was timed and exact
};

struct Comparison {
  measure::Samples ours;
  measure::Samples limit;
  std::vector<PeerResult> peers;
  Lead lead;
  std::string plan;
};

// Block formats are checked against ggml's decoding, or without ggml against Innertile's own.
measure::Reference MakeReference(const Context& context, measure::Workload& workload);

// Throws std::runtime_error if the result is wrong.
void RequireCorrect(const measure::Reference& reference, measure::Contender& contender);

Comparison Compare(const Context& context, const measure::Product& product,
                   const std::vector<const Peer*>& peers, Limit limit);

// The cells are Innertile's rate, each peer's, the ratio to the fastest, and the limit if any.
Outcome AgainstFastest(const Context& context, const measure::Product& product,
                       const std::vector<const Peer*>& peers, double least_lead,
                       Limit limit = Limit::kNone);

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_COMPARISON_H_
