#include "comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <utility>

#include "measure/library.h"
#include "measure/operands.h"

namespace innertile::bench {
namespace {

using measure::Contender;
using measure::Product;
using measure::Text;
using measure::Workload;

// A reference kernel needs minutes for a large product. Small ones show it up first.
struct Probe {
  double operations;
  double hopeless_factor;
};
constexpr std::array<Probe, 2> kProbes = {{{1e7, 10}, {1.1e9, 5}}};
constexpr double kOverheadSeconds = 0.002;  // a shorter call says nothing about the kernel

Product Shrink(Product product, double operations) {
  product.may_cycle = false;
  product.lda = product.ldb = product.ldc = 0;
  while (measure::Operations(product) > operations) {
    int64_t* largest = std::max({&product.m, &product.n, &product.k},
                                [](const int64_t* a, const int64_t* b) { return *a < *b; });
    *largest /= 2;
  }
  return product;
}

// The best of a few calls, or the first that is good enough.
double BestSeconds(const Contender& contender, double good_enough) {
  double best = std::numeric_limits<double>::infinity();
  for (int i = 0; i < 3 && best > good_enough; ++i) {
    best = std::min(best, measure::TimeTurn(contender, 1));
  }
  return best;
}

// How many times slower than Innertile the variant is, if that is hopeless. One thread shows the
// kernel alone: a pool that stalls for a time slice must not cost a good peer its place.
std::optional<double> HopelessFactor(const Variant& variant, const Product& product) {
  if (product.prepacked && product.b_by_columns)
    return {};  // ggml has a vector kernel for every format
  for (const Probe& probe : kProbes) {
    if (measure::Operations(product) < 3 * probe.operations) break;
    Workload workload(Shrink(product, probe.operations));
    const MaybeContender peer = variant.prepare(workload, 1);
    if (!peer) break;
    measure::Multiplier multiplier(workload);
    const double ours = BestSeconds(multiplier.MakeContender(1), 0);
    const double allowed = std::max(kOverheadSeconds, probe.hopeless_factor * ours);
    const double theirs = BestSeconds(*peer, allowed);
    if (theirs > allowed) return theirs / ours;
  }
  return {};
}

// What became of one of a peer's variants.
struct Entry {
  std::string name;
  std::optional<double> hopeless_factor;
  size_t index = 0;  // among the contenders, unless it is hopeless
  bool exact = false;
};

std::vector<Entry> Enter(const Peer& peer, Workload& workload, const measure::Reference& reference,
                         int threads, std::vector<Contender>& contenders) {
  const Product& product = workload.product();
  std::vector<Entry> entries;
  for (const Variant& variant : peer.variants) {
    if (const auto factor = HopelessFactor(variant, product)) {
      entries.push_back({.name = variant.name, .hopeless_factor = factor});
      continue;
    }
    MaybeContender contender = variant.prepare(workload, threads);
    if (!contender) continue;
    contender->name = peer.name + " " + variant.name;
    contender->work = contenders.front().work;
    // Integer kernels may saturate by design. A wrong float result means a fault in the set-up.
    bool exact = true;
    if (measure::IsInteger(product.a)) {
      exact = reference.Check(*contender).empty();
    } else {
      RequireCorrect(reference, *contender);
    }
    entries.push_back({.name = variant.name, .index = contenders.size(), .exact = exact});
    contenders.push_back(std::move(*contender));
  }
  return entries;
}

PeerResult Judge(const Peer& peer, const std::vector<Entry>& entries,
                 const std::vector<measure::Samples>& rates) {
  if (entries.empty()) return {.rate = Text(peer.variants.empty() ? "missing" : "none")};
  // Exact before inexact before dropped, and then the fastest.
  const Entry& best = *std::ranges::min_element(entries, {}, [&](const Entry& entry) {
    if (entry.hopeless_factor) return std::pair(2, *entry.hopeless_factor);
    return std::pair(entry.exact ? 0 : 1, measure::Ratio(rates[0], rates[entry.index]).median);
  });
  if (best.hopeless_factor) {
    return {.rate = Text(fmt::format("dropped: {:.0f}× slower", *best.hopeless_factor)),
            .lead = {.hopeless = true}};
  }
  PeerResult result = {.rate = measure::Billions(rates[best.index])};
  if (best.exact) {
    result.samples = rates[best.index];
    result.lead.ratio = measure::Ratio(rates[0], rates[best.index]);
    if (entries.size() > 1) result.rate.text = best.name + " " + result.rate.text;
  } else {
    result.rate.text = "inexact " + result.rate.text;
  }
  return result;
}

}  // namespace

measure::Cell Lead::ToCell() const { return ratio ? measure::Times(*ratio) : Text("–"); }

Verdict Lead::AtLeast(double target) const {
  if (ratio) return bench::AtLeast(*ratio, target);
  return hopeless ? kMet : kNotJudged;
}

measure::Reference MakeReference(const Context& context, Workload& workload) {
  if (!measure::IsBlockFormat(workload.product().b)) return {workload, {}};
  context.report.NotePeer(Ggml().name, Ggml().version);
  const measure::Dequantizer ggml = GgmlDequantizer();
  return {workload, ggml ? ggml : measure::DequantizeByOneHot};
}

void RequireCorrect(const measure::Reference& reference, Contender& contender) {
  const std::string fault = reference.Check(contender);
  if (!fault.empty()) throw std::runtime_error(contender.name + " is wrong: " + fault);
}

Comparison Compare(const Context& context, const Product& product,
                   const std::vector<const Peer*>& peers, Limit limit) {
  Workload workload(product);
  const measure::Reference reference = MakeReference(context, workload);
  measure::Multiplier multiplier(workload);
  std::vector<Contender> contenders = {multiplier.MakeContender(context.threads)};
  RequireCorrect(reference, contenders.front());

  if (limit == Limit::kPeak || limit == Limit::kRoofline) {
    contenders.push_back(context.machine.Peak(product.a, product.b));
  }
  const bool has_two_limits = limit == Limit::kRoofline && measure::StreamedBytes(product) > 0;
  if (has_two_limits) {
    contenders.push_back(context.machine.ReadBandwidth());
    contenders.back().work *=
        measure::Operations(product) / static_cast<double>(measure::StreamedBytes(product));
  }
  if (limit == Limit::kBandwidth) {
    contenders.front().work = static_cast<double>(product.used * measure::MatrixBytes(product));
    contenders.push_back(context.machine.ReadBandwidth());
  }
  std::vector<std::vector<Entry>> entries;
  for (const Peer* peer : peers) {
    if (!peer->version.empty()) context.report.NotePeer(peer->name, peer->version);
    entries.push_back(Enter(*peer, workload, reference, context.threads, contenders));
  }

  // With nothing to compare, one round shows the speed.
  measure::RoundOptions rounds = context.rounds;
  if (contenders.size() == 1 && rounds.rounds == 0) rounds.rounds = 1;
  const std::vector<measure::Samples> rates = measure::Alternate(contenders, rounds);

  Comparison result = {.ours = rates[0], .plan = multiplier.Explain(context.threads)};
  if (limit != Limit::kNone) result.limit = rates[1];
  for (size_t round = 0; has_two_limits && round < result.limit.size(); ++round) {
    result.limit[round] = std::min(result.limit[round], rates[2][round]);
  }
  for (size_t i = 0; i < peers.size(); ++i) {
    const Lead& lead = result.peers.emplace_back(Judge(*peers[i], entries[i], rates)).lead;
    result.lead.hopeless = result.lead.hopeless || lead.hopeless;
    if (lead.ratio && (!result.lead.ratio || lead.ratio->median < result.lead.ratio->median)) {
      result.lead.ratio = lead.ratio;
    }
  }
  return result;
}

Outcome AgainstFastest(const Context& context, const Product& product,
                       const std::vector<const Peer*>& peers, double least_lead, Limit limit) {
  const Comparison result = Compare(context, product, peers, limit);
  Outcome outcome = {.cells = {measure::Billions(result.ours)},
                     .verdict = result.lead.AtLeast(least_lead),
                     .ratio = result.lead.ratio,
                     .plan = result.plan};
  for (const PeerResult& peer : result.peers) outcome.cells.push_back(peer.rate);
  outcome.cells.push_back(result.lead.ToCell());
  if (limit != Limit::kNone) outcome.cells.push_back(measure::Billions(result.limit));
  return outcome;
}

}  // namespace innertile::bench
