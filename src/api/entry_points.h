// The entry points of every operation but products: run, explain, and make a job in the caller's
// scratch. `Checked` checks one kind of public struct, and names its Plan and its Job.
#ifndef INNERTILE_API_ENTRY_POINTS_H_
#define INNERTILE_API_ENTRY_POINTS_H_

#include <new>
#include <optional>

#include "api/checked_heads.h"
#include "api/job.h"
#include "api/library.h"
#include "runtime/memory.h"

namespace innertile {

template <typename Checked>
class EntryPoints {
 public:
  static innertile_status Run(const auto* problem) {
    return Guarded([&] {
      const Checked checked(problem);
      const auto call = checked.Call();
      std::optional<Plan> plan;
      MakePlan(checked, problem->threads, plan);
      if (!plan) return;
      Library& library = TheLibrary();
      const ScratchLease scratch(Job::ScratchBytes(*plan));
      const bool is_brief = Real(plan->work.units) * plan->work.unit_cycles < kWakingCycles;
      const Team team({plan->threads, library.host.cores, problem->parallel_for,
                       problem->parallel_for_context, is_brief});
      Job job(*plan, call, library.kernels, team.Size(), scratch.Data(), library.reporter);
      team.Run(job);
    });
  }

  static innertile_status Explain(const auto* problem, const char** text) {
    return Guarded([&] {
      Require(text != nullptr, "text is NULL");
      const Checked checked(problem);
      std::optional<Plan> plan;
      MakePlan(checked, problem->threads, plan);
      *text = KeepExplanation(plan ? plan->Describe(plan->threads) : "nothing to compute");
    });
  }

  static innertile_status JobSize(const auto* problem, size_t* bytes) {
    return Guarded([&] {
      Require(bytes != nullptr, "bytes is NULL");
      const Checked checked(problem);
      std::optional<Plan> plan;
      const int threads = TheLibrary().ThreadCount(problem->threads);
      MakePlan(checked, threads, plan);
      *bytes = JobBytes<CallersJob>(plan ? Job::MostScratchBytes(*plan, threads) : 0);
    });
  }

  static innertile_status PrepareJob(const auto* problem, void* scratch, size_t bytes,
                                     innertile_job** job, std::string_view size_function) {
    return Guarded([&] {
      Require(job != nullptr, "job is NULL");
      const Checked checked(problem);
      const auto call = checked.Call();
      // A plan cannot be moved, and the scratch may not be written until its size is known to do.
      std::optional<Plan> trial;
      const int threads = TheLibrary().ThreadCount(problem->threads);
      MakePlan(checked, threads, trial);
      const int64_t needed = JobBytes<CallersJob>(trial ? Job::ScratchBytes(*trial) : 0);
      RequireScratch(scratch, bytes, needed, size_function);
      checked.RequireApart(Memory::OfScratch(scratch, needed));
      auto* prepared = new (AlignToCacheLine(scratch)) CallersJob;
      MakePlan(checked, threads, prepared->plan);
      if (const std::optional<Plan>& plan = prepared->plan) {
        Library& library = TheLibrary();
        prepared->job.emplace(*plan, call, library.kernels, plan->threads, WorkBytesOf(prepared),
                              library.reporter);
        prepared->queue.Open(*prepared->job, plan->threads);
      }
      *job = prepared;
    });
  }

 private:
  using Plan = Checked::Plan;
  using Job = Checked::Job;

  struct CallersJob : innertile_job {
    std::optional<Plan> plan;
    std::optional<Job> job;
  };

  // Gives no plan where there is nothing to write.
  static void MakePlan(const Checked& checked, int32_t threads, std::optional<Plan>& plan) {
    const Library& library = TheLibrary();
    const Target& target = library.CheckedTarget(Checked::kMayUseAmx);
    const int most_threads = library.ThreadCount(threads);
    if (!checked.WritesNothing()) plan.emplace(checked.problem(), target, most_threads);
  }
};

}  // namespace innertile

#endif  // INNERTILE_API_ENTRY_POINTS_H_
