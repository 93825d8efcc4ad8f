#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "comparison.h"
#include "measure/library.h"
#include "measure/operands.h"
#include "measure/system.h"
#include "measure/table.h"
#include "measure/team.h"
#include "measure/unlike_cores.h"
#include "peers/peer.h"
#include "scorecard.h"
#include "suites.h"

namespace innertile::bench {
namespace {

using measure::Billions;
using measure::Contender;
using measure::Percent;
using measure::Product;
using measure::Ratio;
using measure::Summary;

constexpr double kShortestLoadedCall = 0.02;
constexpr double kContendedTurn = 0.2;  // many of the scheduler's time slices

measure::Cell Milliseconds(double value) {
  return {.text = fmt::format("{:.0f}", value), .figure = measure::Summarize({value})};
}

// Holds the process to one CPU for each thread, or spare ones would absorb the load.
class Confinement {
 public:
  explicit Confinement(size_t count) : allowed_(measure::AllowedCpus()), cpus_(allowed_) {
    if (count > allowed_.size()) throw std::runtime_error("there are fewer CPUs than threads");
    cpus_.resize(count);
    measure::ConfineAllThreads(cpus_);
  }
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement() { measure::ConfineAllThreads(allowed_); }

  [[nodiscard]] const std::vector<int>& cpus() const { return cpus_; }
  [[nodiscard]] int last_cpu() const { return cpus_.back(); }

 private:
  std::vector<int> allowed_;
  std::vector<int> cpus_;
};

Contender BesideBusyLoop(Contender contender, int cpu) {
  const auto loop = std::make_shared<std::jthread>();
  contender.before = [loop, cpu] {
    const auto started = std::make_shared<std::atomic_flag>();
    *loop = std::jthread([started, cpu](const std::stop_token& stop) {
      measure::PinThisThread(cpu);
      started->test_and_set();
      started->notify_one();
      while (!stop.stop_requested()) {
      }
    });
    started->wait(false);
  };
  contender.after = [loop] { *loop = {}; };
  return contender;
}

// What most libraries do: one equal part for each thread, and a wait for the slowest.
Contender StaticSplit(measure::Workload& workload, int threads,
                      std::shared_ptr<measure::Team> team = nullptr) {
  if (team == nullptr) team = std::make_shared<measure::Team>(threads);
  const auto parts = std::make_shared<std::vector<measure::Multiplier>>();
  for (int i = 0; i < threads; ++i) parts->emplace_back(workload, i, threads).Prepare();
  Contender contender = EachCall(workload, [team, parts](const measure::Call& call) {
    std::atomic<bool> refused = false;
    team->Run([&](int member) {
      if ((*parts)[member].Run(call, 1) != INNERTILE_OK) refused = true;
    });
    if (refused) throw std::runtime_error("a part of the static split was refused");
  });
  contender.name = "the static split";
  contender.work = measure::Operations(workload.product());
  return contender;
}

// One product, and checked ways to schedule it.
class Schedules {
 public:
  Schedules(const Context& context, const Product& product)
      : workload_(product), reference_(MakeReference(context, workload_)), whole_(workload_) {}

  Contender Dynamic(int threads) { return Checked(whole_.MakeContender(threads)); }
  Contender Static(int threads) { return Checked(StaticSplit(workload_, threads)); }
  std::string Explain(int threads) { return whole_.Explain(threads); }

 private:
  Contender Checked(Contender contender) {
    RequireCorrect(reference_, contender);
    return contender;
  }

  measure::Workload workload_;
  measure::Reference reference_;
  measure::Multiplier whole_;
};

std::vector<Product> Choose(const Context& context, const std::vector<Product>& defaults) {
  return context.threads > 1 ? ChooseProducts(context, defaults) : std::vector<Product>();
}

// Long enough for S1 on two cores with VNNI.
std::vector<Product> LongProducts(const Context& context) {
  return Choose(context, {{.m = 2048, .n = 2048, .k = 2048},
                          {.a = INNERTILE_I8, .b = INNERTILE_I8, .m = 3072, .n = 3072, .k = 2048},
                          measure::ModelProduct(INNERTILE_Q4_0, 1024, kLayerN, kLayerK),
                          ExpertProduct(INNERTILE_MXFP4, 512, kExpertLayers[0])});
}

measure::RoundOptions ContendedRounds(const Context& context) {
  return {.rounds = context.rounds.rounds, .turn_seconds = kContendedTurn, .separate_cpus = false};
}

// Dynamic chunks on the team's threads, or the whole product on one of them.
Contender OnTeam(measure::Workload& workload, measure::Multiplier& whole, measure::Team& team,
                 int threads, int only_member = -1) {
  const auto lend = [](void* lender, int32_t /*threads*/, void (*work)(void*), void* argument) {
    static_cast<measure::Team*>(lender)->Run([&](int) { work(argument); });
  };
  whole.Prepare();
  Contender contender = EachCall(workload, [=, &whole, &team](const measure::Call& call) {
    innertile_problem problem = whole.Aim(call, threads);
    problem.parallel_for = lend;
    problem.parallel_for_context = &team;
    if (only_member < 0) return measure::Require(innertile_matmul(&problem));
    // A refusal leaves C wrong, which the check before the timing finds.
    team.Run([&](int member) {
      if (member == only_member) innertile_matmul(&problem);
    });
  });
  contender.work = measure::Operations(workload.product());
  return contender;
}

Outcome CompareOnUnlikeCores(const Context& context, const Product& product) {
  const int threads = context.threads;
  const Confinement confinement(threads);
  measure::Workload workload(product);
  const measure::Reference reference = MakeReference(context, workload);
  measure::Multiplier whole(workload);
  const auto team = std::make_shared<measure::Team>(threads);
  std::vector<Contender> contenders = {
      OnTeam(workload, whole, *team, threads), StaticSplit(workload, threads, team),
      OnTeam(workload, whole, *team, 1, 0), OnTeam(workload, whole, *team, 1, threads - 1)};
  const measure::UnlikeCores cores(*team, confinement.cpus());
  for (Contender& contender : contenders) {
    RequireCorrect(reference, contender);
    contender.before = [&] { cores.Start(); };
    contender.after = [&] { cores.Stop(); };
  }
  const auto rates = measure::Alternate(contenders, {.rounds = context.rounds.rounds,
                                                     .seconds = 2,
                                                     .turn_seconds = 0.05,
                                                     .separate_cpus = false});
  const Summary to_static = Ratio(rates[0], rates[1]);
  return {.cells = {Percent(Ratio(rates[3], rates[2])), Billions(rates[0]), Billions(rates[1]),
                    measure::Times(to_static)},
          .verdict = AtLeast(to_static, 1.35),
          .plan = whole.Explain(threads)};
}

}  // namespace

std::vector<Product> ChooseProducts(const Context& context, const std::vector<Product>& defaults) {
  std::vector<Product> products;
  const auto add = [&](Product p) {
    if (context.shape) {
      const auto [m, n, k] = *context.shape;
      if (p.lda != 0 || (p.experts > 1 && (p.n != n || p.k != k))) return;
      p.m = m, p.n = n, p.k = k;
    }
    if (p.experts > 1 && p.k % std::max<int64_t>(1, innertile_type_block_values(p.b)) != 0) return;
    const auto same = [&](const Product& q) {
      return q.a == p.a && q.b == p.b && measure::ShapeName(q) == measure::ShapeName(p);
    };
    if (std::ranges::none_of(products, same)) products.push_back(p);
  };
  if (context.types.empty()) std::ranges::for_each(defaults, add);
  for (const tools::OperandTypes& type : context.types) {
    for (Product product : defaults) {
      if (measure::IsBlockFormat(type.b) != product.prepacked) continue;
      product.a = type.a;
      product.b = type.b;
      add(product);
    }
  }
  return products;
}

void RunS1(const Context& context) {
  const Target target = {
      .id = "S1",
      .subject = "beside a busy loop on one core, Gop/s",
      .condition = "calls of 20 ms or more keep at least 65% of their unloaded speed",
      .columns = {"ms a call", "unloaded", "loaded", "kept", "static loaded", "static kept"}};
  Score(context, target, LongProducts(context), [&](const Product& product) -> Outcome {
    const Confinement confinement(context.threads);
    Schedules schedules(context, product);
    const Contender dynamic = schedules.Dynamic(context.threads);
    const Contender split = schedules.Static(context.threads);
    const int cpu = confinement.last_cpu();
    const auto rates = measure::Alternate(
        {dynamic, BesideBusyLoop(dynamic, cpu), split, BesideBusyLoop(split, cpu)},
        ContendedRounds(context));
    const double seconds = dynamic.work / measure::Summarize(rates[0]).median;
    const Summary kept = Ratio(rates[1], rates[0]);
    return {.cells = {Milliseconds(1e3 * seconds), Billions(rates[0]), Billions(rates[1]),
                      Percent(kept), Billions(rates[3]), Percent(Ratio(rates[3], rates[2]))},
            .verdict = seconds < kShortestLoadedCall ? kNotJudged : AtLeast(kept, 0.65),
            .plan = schedules.Explain(context.threads)};
  });
}

void RunS2(const Context& context) {
  const Target target = {
      .id = "S2",
      .subject = "with no load, Gop/s",
      .condition = "dynamic chunks at least 0.98× a static split and 0.97× one thread",
      .columns = {"dynamic", "static", "one thread", "to static", "to one thread"}};
  std::vector<Product> products;
  for (const innertile_type type : {INNERTILE_F32, INNERTILE_I8}) {
    for (const auto [m, n, k] : kDenseShapes) {
      products.push_back({.a = type, .b = type, .m = m, .n = n, .k = k});
    }
  }
  for (const int64_t m : {256, 16, 1}) {
    products.push_back(measure::ModelProduct(INNERTILE_Q4_0, m, kLayerN, kLayerK));
  }
  for (const int64_t tokens : {256, 1}) {
    products.push_back(ExpertProduct(INNERTILE_MXFP4, tokens, kExpertLayers[0]));
    products.push_back(ExpertProduct(INNERTILE_Q4_K, tokens, kExpertLayers[1]));
  }
  Score(context, target, Choose(context, products), [&](const Product& product) -> Outcome {
    Schedules schedules(context, product);
    const auto rates = measure::Alternate({schedules.Dynamic(context.threads),
                                           schedules.Static(context.threads), schedules.Dynamic(1)},
                                          context.rounds);
    const Summary to_static = Ratio(rates[0], rates[1]);
    const Summary to_one = Ratio(rates[0], rates[2]);
    return {.cells = {Billions(rates[0]), Billions(rates[1]), Billions(rates[2]),
                      measure::Times(to_static), measure::Times(to_one)},
            .verdict = std::max(AtLeast(to_static, 0.98), AtLeast(to_one, 0.97)),
            .plan = schedules.Explain(context.threads)};
  });
}

void RunS3(const Context& context) {
  const Target target = {.id = "S3",
                         .subject = "four threads for each core, Gop/s",
                         .condition = "at least 80% of the best speed",
                         .columns = {"best", "crowded", "kept"}};
  const auto products =
      Choose(context, {{.m = 2048, .n = 2048, .k = 2048},
                       {.m = 128, .n = 3072, .k = 768},
                       measure::ModelProduct(INNERTILE_Q4_0, 256, kLayerN, kLayerK),
                       measure::ModelProduct(INNERTILE_Q4_0, 1, kLayerN, kLayerK),
                       ExpertProduct(INNERTILE_MXFP4, 256, kExpertLayers[0]),
                       ExpertProduct(INNERTILE_MXFP4, 1, kExpertLayers[0])});
  Score(context, target, products, [&](const Product& product) -> Outcome {
    const Confinement confinement(context.threads);
    Schedules schedules(context, product);
    const int crowd = 4 * context.threads;
    const auto rates = measure::Alternate(
        {schedules.Dynamic(context.threads), schedules.Dynamic(crowd), schedules.Dynamic(1)},
        ContendedRounds(context));
    const measure::Samples& best = rates[Ratio(rates[0], rates[2]).median >= 1 ? 0 : 2];
    const Summary kept = Ratio(rates[1], best);
    return {.cells = {Billions(best), Billions(rates[1]), Percent(kept)},
            .verdict = AtLeast(kept, 0.8),
            .plan = schedules.Explain(crowd)};
  });
}

void RunS6(const Context& context) {
  const Target target = {
      .id = "S6",
      .subject = "each thread pinned, and one slowed to half, Gop/s",
      .condition = "dynamic chunks at least 1.35× a static split (1.5× is the limit)",
      .columns = {"slow core", "dynamic", "static", "to static"}};
  std::vector<Product> products = LongProducts(context);
  if (context.types.empty() && !context.shape && !products.empty()) {
    products.push_back(ExpertProduct(INNERTILE_Q4_K, 256, kExpertLayers[1]));
  }
  Score(context, target, products,
        [&](const Product& product) { return CompareOnUnlikeCores(context, product); });
}

}  // namespace innertile::bench
