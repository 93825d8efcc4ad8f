// D5 and D7: problems that the JIT compiles. They enter the comparisons as peers of the library.
#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "comparison.h"
#include "innertile/innertile_jit.hpp"
#include "model/intrinsic.h"
#include "model/public_types.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Product;
using measure::Workload;

constexpr const char* kByteUkernelIntrinsic = "avx512vnni_16x16x2_i32_i8";

measure::Summary RatioOf(const PeerResult& ours, const PeerResult& theirs) {
  if (ours.samples.empty() || theirs.samples.empty()) {
    throw std::runtime_error("a compiled kernel was wrong, refused or hopelessly slow");
  }
  return measure::Ratio(ours.samples, theirs.samples);
}

innertile_jit_problem DynamicProblem(const Product& product) {
  innertile_jit_problem problem = innertile_jit_problem_init();
  problem.a_type = product.a;
  problem.b_type = product.b;
  problem.epilogue = product.accumulates ? "beta=1" : nullptr;
  return problem;
}

// Nothing where the tile or the intrinsic does not suit this CPU, or no ukernel serves.
MaybeContender Compiled(const innertile_jit_problem& problem, Workload& workload, int threads) {
  try {
    const JitKernel kernel(problem);
    const bool generated = std::string(kernel.plan()).find("kernel=generated") != std::string::npos;
    if (problem.ukernels != 0 && generated) return {};
    const Product& product = workload.product();
    innertile_kernel_call call = innertile_kernel_call_init();
    call.m = product.m, call.n = product.n, call.k = product.k;
    call.a = workload.first().a, call.b = workload.first().b, call.c = workload.c();
    call.threads = threads;
    return EachCall(workload, [kernel, call](const measure::Call&) { kernel.Run(call); });
  } catch (const Error&) {
    return {};
  }
}

// The cost model's plan, and the rivals that an AVX-512 machine has.
Peer Plans(bool ukernels) {
  const auto plan = [ukernels](const char* name, const char* intrinsic, int tile_m, int tile_n) {
    return Variant{name, [=](Workload& workload, int threads) {
                     innertile_jit_problem problem = DynamicProblem(workload.product());
                     problem.ukernels = ukernels ? 1 : 0;
                     problem.intrinsic = intrinsic;
                     problem.tile_m = tile_m;
                     problem.tile_n = tile_n;
                     return Compiled(problem, workload, threads);
                   }};
  };
  return {ukernels ? "Innertile's ukernels" : "Innertile's JIT",
          innertile_version(),
          {plan("planned", nullptr, 0, 0), plan("14×32", nullptr, 14, 32),
           plan("16×16×2", kByteUkernelIntrinsic, 0, 0)}};
}

// On one thread, against the peak of the instruction that the ukernel uses.
std::optional<measure::Summary> ShareOfPeakInCache(const Context& context, const Product& types,
                                                   const Peer& ukernels) {
  Workload workload({.a = types.a, .b = types.b, .m = 192, .n = 128, .k = 256});
  measure::Machine one_core(1);
  const innertile_type multiplied = types.a == INNERTILE_I8 ? INNERTILE_I16 : types.a;
  std::optional<measure::Summary> best;
  for (const Variant& variant : ukernels.variants) {
    MaybeContender contender = variant.prepare(workload, 1);
    if (!contender) continue;
    contender->work = measure::Operations(workload.product());
    const auto rates =
        measure::Alternate({*contender, one_core.Peak(multiplied, multiplied)}, context.rounds);
    const measure::Summary share = measure::Ratio(rates[0], rates[1]);
    if (!best || share.median > best->median) best = share;
  }
  return best;
}

MaybeContender StaticFunction(Workload& workload, int /*threads*/) {
  const Product& product = workload.product();
  innertile_jit_problem problem = DynamicProblem(product);
  problem.m = product.m, problem.n = product.n, problem.k = product.k;
  const JitKernel kernel(problem);
  if (kernel.function() == nullptr) return {};
  return measure::Contender{
      .run = [kernel, call = workload.first(), c = workload.c()](int64_t calls) {
        const innertile_jit_function function = kernel.function();
        for (int64_t i = 0; i < calls; ++i) function(call.a, call.b, c, nullptr);
      }};
}

}  // namespace

void RunD5(const Context& context) {
  const Target target = {
      .id = "D5",
      .subject = "C += A·B, generated code against ukernels, Gop/s",
      .condition = "generated at least 0.98× the ukernels, which reach 90% of their peak in cache",
      .columns = {"ukernels", "generated", "to ukernels", "ukernel in cache"}};
  auto products =
      DenseProducts(context, {"f32", "f16", "bf16", "i16", "i8"}, std::span(kDenseShapes).first(1));
  for (Product& product : products) {
    product.accumulates = true;
    product.may_cycle = false;
  }
  // No ukernel uses AMX, so those types are compared only on a target without it.
  std::erase_if(products, [](const Product& product) {
    const Element type = ElementOf(product.a);
    return FastestIntrinsic(FindTarget(innertile_target())->features, type, type)->matrix !=
           nullptr;
  });
  const Peer ukernels = Plans(true);
  const Peer generated = Plans(false);
  Score(context, target, products, [&](const Product& product) {
    const Comparison result = Compare(context, product, {&ukernels, &generated}, Limit::kNone);
    Outcome outcome;
    for (const PeerResult& peer : result.peers) outcome.cells.push_back(peer.rate);
    outcome.cells.resize(target.columns.size(), measure::Text("–"));
    const auto in_cache = ShareOfPeakInCache(context, product, ukernels);
    if (!in_cache) return outcome;
    const measure::Summary ratio = RatioOf(result.peers[1], result.peers[0]);
    outcome.cells[2] = measure::Times(ratio);
    outcome.cells[3] = measure::Percent(*in_cache);
    outcome.verdict = std::max(AtLeast(ratio, 0.98), AtLeast(*in_cache, 0.9));
    return outcome;
  });
}

void RunD7(const Context& context) {
  const Target target = {.id = "D7",
                         .subject = "small static shapes on one thread, Gop/s",
                         .condition = "geometric mean at least 1.0× LIBXSMM",
                         .columns = {"JIT", "LIBXSMM", "to LIBXSMM"},
                         .geometric_mean = 1};
  std::vector<tools::Shape> cubes;
  for (const int64_t side : {4, 5, 8, 13, 16, 23, 32, 48, 64}) cubes.push_back({side, side, side});
  const Peer jit = {"Innertile's JIT", innertile_version(), {{"static", StaticFunction}}};
  Score(context, target, DenseProducts(context, {"f32", "f64"}, cubes),
        [&](const Product& product) {
          const auto peers = Compare(context, product, {&jit, &Libxsmm()}, Limit::kNone).peers;
          Outcome outcome = {.cells = {peers[0].rate, peers[1].rate, measure::Text("–")}};
          if (peers[1].samples.empty()) return outcome;
          outcome.ratio = RatioOf(peers[0], peers[1]);
          outcome.cells[2] = measure::Times(*outcome.ratio);
          outcome.verdict = kMet;
          return outcome;
        });
}

}  // namespace innertile::bench
