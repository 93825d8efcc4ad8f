// The entry points for attention.
#include <new>
#include <optional>

#include "api/checked_attention.h"
#include "api/job.h"
#include "api/library.h"
#include "runtime/attention/attention_job.h"
#include "runtime/memory.h"

namespace innertile {
namespace {

struct CallersAttention : innertile_job {
  std::optional<AttentionPlan> plan;
  std::optional<AttentionJob> job;
};

// Gives no plan where there is nothing to write.
void MakePlan(const CheckedAttention& checked, int32_t threads,
              std::optional<AttentionPlan>& plan) {
  const Library& library = TheLibrary();
  const Target& target = library.CheckedTarget();
  const int most_threads = library.ThreadCount(threads);
  if (!checked.WritesNothing()) plan.emplace(checked.problem(), target, most_threads);
}

}  // namespace
}  // namespace innertile

using namespace innertile;  // NOLINT(google-build-using-namespace)

innertile_status innertile_attention(const innertile_attention_problem* problem) {
  return Guarded([&] {
    const CheckedAttention checked(problem);
    const AttentionCall call = checked.Call();
    std::optional<AttentionPlan> plan;
    MakePlan(checked, problem->threads, plan);
    if (!plan) return;
    Library& library = TheLibrary();
    const ScratchLease scratch(AttentionJob::ScratchBytes(*plan));
    const bool is_brief = Real(plan->work.units) * plan->work.unit_cycles < kWakingCycles;
    const Team team({plan->threads, library.host.cores, problem->parallel_for,
                     problem->parallel_for_context, is_brief});
    AttentionJob job(*plan, call, library.kernels, team.Size(), scratch.Data(), library.reporter);
    team.Run(job);
  });
}

innertile_status innertile_attention_explain(const innertile_attention_problem* problem,
                                             const char** text) {
  return Guarded([&] {
    Require(text != nullptr, "text is NULL");
    const CheckedAttention checked(problem);
    std::optional<AttentionPlan> plan;
    MakePlan(checked, problem->threads, plan);
    *text = KeepExplanation(plan ? plan->Describe(plan->threads) : "nothing to compute");
  });
}

innertile_status innertile_attention_job_size(const innertile_attention_problem* problem,
                                              size_t* bytes) {
  return Guarded([&] {
    Require(bytes != nullptr, "bytes is NULL");
    const CheckedAttention checked(problem);
    std::optional<AttentionPlan> plan;
    MakePlan(checked, problem->threads, plan);
    *bytes = JobBytes<CallersAttention>(
        plan ? AttentionJob::MostScratchBytes(*plan, TheLibrary().ThreadCount(problem->threads))
             : 0);
  });
}

innertile_status innertile_attention_job_prepare(const innertile_attention_problem* problem,
                                                 void* scratch, size_t bytes, innertile_job** job) {
  return Guarded([&] {
    Require(job != nullptr, "job is NULL");
    const CheckedAttention checked(problem);
    const AttentionCall call = checked.Call();
    // A plan cannot be moved, and the scratch may not be written until its size is known to do.
    std::optional<AttentionPlan> trial;
    const int threads = TheLibrary().ThreadCount(problem->threads);
    MakePlan(checked, threads, trial);
    const int64_t needed =
        JobBytes<CallersAttention>(trial ? AttentionJob::ScratchBytes(*trial) : 0);
    RequireScratch(scratch, bytes, needed, "innertile_attention_job_size");
    checked.RequireApart(scratch, needed);
    auto* prepared = new (AlignToCacheLine(scratch)) CallersAttention;
    MakePlan(checked, threads, prepared->plan);
    if (const std::optional<AttentionPlan>& plan = prepared->plan) {
      Library& library = TheLibrary();
      prepared->job.emplace(*plan, call, library.kernels, plan->threads, WorkBytesOf(prepared),
                            library.reporter);
      prepared->queue.Open(*prepared->job, plan->threads);
    }
    *job = prepared;
  });
}
