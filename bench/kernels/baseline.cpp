#include "baseline.h"

#include <dlfcn.h>

#include <filesystem>
#include <stdexcept>

#include "comparison.h"

namespace innertile::bench {

measure::Build LoadBaseline(const std::string& path) {
  // The library must call its own functions, and not the linked ones of the same names.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_DEEPBIND);
  const auto bind = [&]<typename Function>(Function*& function, const char* name) {
    function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) throw std::runtime_error(std::string("--baseline: ") + dlerror());
  };
  measure::Build build;
  bind(build.pack, "innertile_pack");
  bind(build.weights_in_place, "innertile_weights_in_place");
  bind(build.weights_free, "innertile_weights_free");
  bind(build.matmul, "innertile_matmul");
  bind(build.attention, "innertile_attention");
  bind(build.last_error, "innertile_last_error");

  // An earlier release refuses a struct that has grown since.
  innertile_problem empty = innertile_problem_init();
  empty.a.type = empty.b.type = empty.c.type = INNERTILE_F32;
  while (empty.size > 0 && build.matmul(&empty) != INNERTILE_OK) empty.size -= sizeof(int64_t);
  build.problem_size = empty.size;
  return build;
}

Target BaselineTarget(const Target& usual) {
  return {.id = usual.id + " baseline",
          .subject = usual.subject.substr(0, usual.subject.rfind(',')) + ", Gop/s",
          .condition = "at least 0.97× the baseline",
          .columns = {"Innertile", "baseline", "to baseline"},
          .geometric_mean = 0.97,
          .for_any_threads = true};
}

Outcome AgainstBaseline(const Context& context, const measure::Product& product) {
  measure::Workload workload(product);
  const measure::Reference reference = MakeReference(context, workload);
  measure::Multiplier ours(workload);
  auto theirs = measure::Multiplier::OfBuild(*context.baseline, workload);
  std::vector contenders = {ours.MakeContender(context.threads),
                            theirs.MakeContender(context.threads)};
  contenders[1].name = "The baseline";
  for (measure::Contender& contender : contenders) RequireCorrect(reference, contender);
  Outcome outcome = AgainstBaseline(context, contenders);
  outcome.plan = ours.Explain(context.threads);
  return outcome;
}

Outcome AgainstBaseline(const Context& context,
                        const std::vector<measure::Contender>& ours_and_baseline) {
  const std::vector<measure::Samples> rates = measure::Alternate(ours_and_baseline, context.rounds);
  const measure::Summary ratio = measure::Ratio(rates[0], rates[1]);
  return {
      .cells = {measure::Billions(rates[0]), measure::Billions(rates[1]), measure::Times(ratio)},
      .verdict = AtLeast(ratio, 0.97),
      .ratio = ratio};
}

}  // namespace innertile::bench
