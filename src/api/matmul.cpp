// The entry points that multiply.
#include <array>
#include <new>
#include <string>

#include "api/checked_problem.h"
#include "api/current.h"
#include "api/error.h"
#include "api/job.h"
#include "api/library.h"
#include "api/problem_cache.h"
#include "runtime/matmul/block_loop.h"
#include "runtime/matmul/matmul_job.h"
#include "runtime/matmul/small_products.h"
#include "runtime/memory.h"

// NOLINTBEGIN(readability-identifier-naming): the C interface names these.
struct innertile_plan {
  innertile_problem problem;  // for its addresses
  const int32_t* ids;
  innertile::CheckedProblem checked;
};
// NOLINTEND(readability-identifier-naming)

namespace innertile {
namespace {

constexpr int64_t kStackScratchBytes = 24 * kKiB;

struct CallersMatmul : innertile_job {
  CheckedProblem checked;
  MatmulJob job;
};

const int32_t* IdsOf(const innertile_problem& problem) {
  return problem.routing == nullptr ? nullptr : problem.routing->ids;
}

// Computes a small product on this thread, with no chunk, lock or allocation.
bool TryOnStack(const PreparedProblem& prepared, const Addresses& addresses) {
  const LinkedPlan& plan = prepared.plans[0];
  const Tiling& tiling = plan.tiling;
  if (prepared.threads > 1 || prepared.problem.routed || plan.scratch.shared_bytes > 0 ||
      plan.scratch.thread_bytes > kStackScratchBytes) {
    return false;
  }
  alignas(kCacheLine) std::array<std::byte, kStackScratchBytes> scratch;
  if (plan.shortcut) {
    SweepMatrices(prepared, addresses, {0, tiling.batches}, scratch.data());
    return true;
  }
  if (tiling.batches > 1) return false;
  const std::byte* lhs = tiling.swapped ? addresses.b : addresses.a;
  const std::byte* rhs = tiling.swapped ? addresses.a : addresses.b;
  StoreArgs store;
  AimAtC(prepared, addresses, {}, store);
  MultiplyRegion(plan, {lhs, rhs, &store, {0, tiling.rows}, {0, tiling.columns}, {0, tiling.depth}},
                 scratch.data());
  return true;
}

void Run(const CheckedProblem& checked, const innertile_problem& problem, const int32_t* ids) {
  const Call call = CheckCall(checked, problem, ids);
  if (checked.changes_nothing) return;
  const PreparedProblem& prepared = checked.prepared;
  Library& library = TheLibrary();
  if (!library.reporter.IsOn() && TryOnStack(prepared, call.addresses)) return;
  const ScratchLease scratch(MatmulJob::ScratchBytes(prepared, prepared.threads));
  const Team team({prepared.threads, library.host.cores, problem.parallel_for,
                   problem.parallel_for_context, prepared.is_brief});
  MatmulJob job;
  team.Run(job.Start(prepared, call, team.Size(), scratch.Data(), library.reporter));
}

CheckedProblem Checked(const innertile_problem* problem) {
  CheckedProblem checked;
  CheckProblem(*Current(problem, "problem"), checked);
  return checked;
}

// A parallel_for may run other products on this thread meanwhile, which would replace what is
// cached.
[[gnu::noinline]] void RunOwnCopy(const CheckedProblem* cached, const innertile_problem& problem) {
  const CheckedProblem checked = cached != nullptr ? *cached : Checked(&problem);
  Run(checked, problem, IdsOf(problem));
}

}  // namespace
}  // namespace innertile

using namespace innertile;  // NOLINT(google-build-using-namespace)

innertile_status innertile_matmul(const innertile_problem* problem) {
  return Guarded([&] {
    const Current current(problem, "problem");
    const CheckedProblem* checked = CheckThroughCache(*current);
    if (checked != nullptr && (*current).parallel_for == nullptr)
      return Run(*checked, *current, nullptr);
    RunOwnCopy(checked, *current);
  });
}

innertile_status innertile_explain(const innertile_problem* problem, const char** text) {
  return Guarded([&] {
    Require(text != nullptr, "text is NULL");
    const CheckedProblem checked = Checked(problem);
    *text = KeepExplanation(checked.changes_nothing
                                ? "nothing to compute"
                                : DescribeInLine(checked.prepared, checked.prepared.threads));
  });
}

innertile_status innertile_activation_cache_size(const innertile_problem* problem, size_t* bytes) {
  return Guarded([&] {
    Require(bytes != nullptr, "bytes is NULL");
    *bytes = ActivationCache::BytesFor(MostQuantizedBytes(Checked(problem).prepared.problem));
  });
}

void innertile_activation_cache_clear(void* cache) {
  if (cache != nullptr) ActivationCache::Clear(cache);
}

innertile_status innertile_plan_create(const innertile_problem* problem, innertile_plan** plan) {
  return Guarded([&] {
    Require(plan != nullptr, "plan is NULL");
    const CheckedProblem checked = Checked(problem);
    *plan = new innertile_plan{*Current(problem, "problem"), IdsOf(*problem), checked};
  });
}

innertile_status innertile_plan_run(const innertile_plan* plan, const void* a, const void* b,
                                    void* c) {
  return Guarded([&] {
    Require(plan != nullptr, "plan is NULL");
    innertile_problem problem = plan->problem;
    problem.a.data = a;
    problem.b.data = b;
    problem.c.data = c;
    Run(plan->checked, problem, plan->ids);
  });
}

void innertile_plan_free(innertile_plan* plan) { delete plan; }

innertile_status innertile_job_size(const innertile_problem* problem, size_t* bytes) {
  return Guarded([&] {
    Require(bytes != nullptr, "bytes is NULL");
    const CheckedProblem checked = Checked(problem);
    *bytes = JobBytes<CallersMatmul>(0);
    if (checked.changes_nothing) return;
    *bytes +=
        MatmulJob::MostScratchBytes(checked.prepared, TheLibrary().ThreadCount(problem->threads));
  });
}

innertile_status innertile_job_prepare(const innertile_problem* problem, void* scratch,
                                       size_t bytes, innertile_job** job) {
  return Guarded([&] {
    Require(job != nullptr, "job is NULL");
    const Current current(problem, "problem");
    const CheckedProblem checked = Checked(&*current);
    Call call = CheckCall(checked, *current, IdsOf(*current));
    call.runs_later = true;
    const int threads = checked.changes_nothing ? 0 : checked.prepared.threads;
    const int64_t needed = JobBytes<CallersMatmul>(
        threads == 0 ? 0 : MatmulJob::ScratchBytes(checked.prepared, threads));
    RequireScratch(scratch, bytes, needed, "innertile_job_size");
    RequireApart(checked, *current, scratch, needed, "scratch");
    auto* prepared = new (AlignToCacheLine(scratch)) CallersMatmul{{}, checked};
    if (threads > 0) {
      prepared->queue.Open(prepared->job.Start(prepared->checked.prepared, call, threads,
                                               WorkBytesOf(prepared), TheLibrary().reporter),
                           threads);
    }
    *job = prepared;
  });
}
