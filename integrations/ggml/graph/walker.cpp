#include "ggml/graph/walker.h"

#include <map>
#include <mutex>
#include <utility>

#include "ggml/abi/backend.h"
#include "ggml/graph/accounts.h"
#include "ggml/graph/crew.h"
#include "ggml/graph/piece.h"
#include "ggml/graph/plan.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/copies.h"
#include "ggml/weights/placement.h"
#include "platform/host.h"
#include "platform/os.h"

namespace innertile::ggml {
namespace {

// The plans of freed graphs are never found again, so at this many nodes all are dropped.
constexpr size_t kMostPlannedNodes = 1 << 14;

// Innertile's pool serves one caller at a time.
std::atomic<bool> is_pool_taken = false;

using Steps = std::span<const Step>;

// Takes the first steps that are all left to ggml, or all not.
Steps TakeRun(Steps& steps) {
  const bool is_left = steps.front().IsLeft();
  const auto end =
      std::ranges::find_if(steps, [&](const Step& step) { return step.IsLeft() != is_left; });
  const Steps run = {steps.begin(), end};
  steps = steps.subspan(run.size());
  return run;
}

int UsableThreads(int wanted) {
  const int cores = TheService().cores;
  if (wanted <= cores) return std::max(wanted, 1);
  static std::atomic<bool> has_said = false;
  if (!has_said.exchange(true)) {
    Notice("using " + std::to_string(cores) + " of " + std::to_string(wanted) +
           " threads, since this process's CPUs and quota can run no more at once");
  }
  return cores;
}

// Keeps what one backend's graphs have in common.
class Walker {
 public:
  explicit Walker(Backend* backend) : backend_(backend) {
    TheHost().set_n_threads(own_.backend(), 1);
    run_node_ = TheHost().map_custom1(own_.context(), own_.New(kF32, {1, 1, 1, 1}), ComputeRunNode,
                                      -1, this);
    own_.GraphOf(run_node_);  // which marks it for computing
  }

  const Plan& PlanFor(std::span<const Tensor* const> nodes) {
    const std::pair key(nodes.front(), nodes.size());
    if (const auto found = plans_.find(key); found != plans_.end()) {
      if (!found->second.Fits(nodes)) found->second = Plan(nodes);
      return found->second;
    }
    planned_nodes_ += nodes.size();
    if (planned_nodes_ > kMostPlannedNodes) {
      plans_.clear();
      planned_nodes_ = nodes.size();
    }
    return plans_.try_emplace(key, nodes).first->second;
  }

  int Compute(const Plan& plan, const BackendSettings& given) {
    const Host& host = TheHost();
    given_ = given;
    status_ = kSuccess;
    if (plan.tokens() > 0) tokens_ = plan.tokens();
    for (const Step& step : plan.steps()) {
      if (const auto* product = std::get_if<Product>(&step.work)) MakeCopies(*product->weight);
    }
    step_began_ = os::Nanoseconds();
    const std::optional<int> pool_threads = ThreadsOfOrdinary(given.pool);
    const int threads =
        UsableThreads(std::min(given.threads, pool_threads.value_or(given.threads)));
    const bool is_ordinary = pool_threads && !is_confined_ && !host.is_numa();
    const bool uses_pool = is_ordinary && threads > 1 && !plan.LeavesTooMuchForOneOf(threads) &&
                           !is_pool_taken.exchange(true);
    // Taking the program's pool away also puts it to sleep. Its spare threads would spin.
    if (uses_pool || (is_ordinary && threads < given.threads))
      host.set_threadpool(backend_, nullptr);
    host.set_n_threads(backend_, uses_pool ? 1 : threads);
    host.set_abort_callback(backend_, AfterNodeOfGgml, this);
    try {
      uses_pool ? WalkOnPool(plan.steps(), threads) : WalkOnGgml(plan.steps());
    } catch (const std::bad_alloc&) {
      status_ = kOutOfMemory;
    }
    if (uses_pool) is_pool_taken = false;
    host.set_threadpool(backend_, given.pool);
    host.set_n_threads(backend_, given.threads);
    host.set_abort_callback(backend_, given.should_abort, given.abort_data);
    return status_;
  }

 private:
  void WalkOnPool(Steps steps, int threads) {
    while (!steps.empty() && status_ == kSuccess) {
      const Steps run = TakeRun(steps);
      run.front().IsLeft() ? WalkOnGgml(run) : ComputeRun(run, {threads}, backend_);
    }
  }

  void WalkOnGgml(Steps steps) {
    nodes_.clear();
    steps_of_nodes_.clear();
    nodes_done_ = 0;
    unwalked_ = steps;
    while (!steps.empty()) {
      const Steps run = TakeRun(steps);
      for (const Step& step : run.first(run.front().IsLeft() ? run.size() : 1)) {
        nodes_.push_back(step.IsLeft() ? step.nodes.front() : run_node_);
        steps_of_nodes_.push_back(&step);
      }
    }
    Note(piece_.Compute(backend_, nodes_));
  }

  static void ComputeRunNode(Tensor* /*node*/, const Tensor* /*source*/, int thread, int threads,
                             void* walker) {
    Walker& self = *static_cast<Walker*>(walker);
    if (thread != 0) {
      self.crew_.Help(thread);
      return;
    }
    Steps run = TakeRun(self.unwalked_);
    if (run.front().IsLeft()) run = TakeRun(self.unwalked_);
    // The program's backend is busy with the graph around this node.
    self.ComputeRun(run, self.crew_.Lend(threads), self.own_.backend());
    self.crew_.Dismiss(threads - 1, true);
  }

  void ComputeRun(Steps run, const Threads& threads, Backend* for_fallback) noexcept {
    for (const Step& step : run) {
      if (status_ != kSuccess) return;
      for (const Tensor* node : step.nodes)
        MakePlain(*node, std::holds_alternative<Product>(step.work));
      const char* failure = computer_.Compute(step.work, threads, step.shares_activations);
      if (failure == nullptr) {
        CountServed(step.work, EndStep(step));
      } else {
        FallBack(step, failure, for_fallback);
      }
      HeedAbort();
    }
  }

  void FallBack(const Step& step, const char* cause, Backend* backend) {
    if (!step.can_fall_back) return Note(kOutOfMemory);
    NoticeFallback(*step.nodes.front(), cause);
    Note(Piece().Compute(backend, step.nodes));
  }

  // ggml's first thread calls this after each node, and ggml stops if it gives true.
  static bool AfterNodeOfGgml(void* walker) {
    Walker& self = *static_cast<Walker*>(walker);
    if (self.nodes_done_ < self.steps_of_nodes_.size()) {
      if (const Step* step = self.steps_of_nodes_[self.nodes_done_++]; step->IsLeft())
        self.EndStep(*step);
    }
    self.HeedAbort();
    return self.status_ != kSuccess;
  }

  // Gives the nanoseconds that it took, if anyone wants to know.
  int64_t EndStep(const Step& step) {
    if (!IsCounting()) return 0;
    const int64_t nanoseconds = os::Nanoseconds() - step_began_;
    if (IsProfiling()) AddToProfile(step, tokens_, nanoseconds);
    step_began_ = os::Nanoseconds();
    return nanoseconds;
  }

  void HeedAbort() {
    if (status_ == kSuccess && given_.should_abort != nullptr &&
        given_.should_abort(given_.abort_data)) {
      status_ = kAborted;
    }
  }

  void Note(int status) {
    if (status_ == kSuccess) status_ = status;
  }

  Crew crew_;
  Backend* backend_;
  // Only ggml's threads know where they belong once the caller is pinned, or how many OpenMP
  // allows.
  const bool is_confined_ =
      UsableCores() < TheService().cores || !os::Environment("OMP_THREAD_LIMIT").empty();
  Trial own_;
  Tensor* run_node_;  // it stands for the next run of the plug-in's steps
  std::map<std::pair<const Tensor*, size_t>, Plan> plans_;  // by the first node, and the count
  size_t planned_nodes_ = 0;
  Computer computer_;
  Piece piece_;
  int64_t tokens_ = 0;

  // The rest is about the graph that is being computed.
  BackendSettings given_ = {};
  int status_ = kSuccess;
  int64_t step_began_ = 0;
  std::vector<const Tensor*> nodes_;  // that ggml has been given
  std::vector<const Step*> steps_of_nodes_;
  size_t nodes_done_ = 0;
  Steps unwalked_;
};

struct Walkers {
  std::mutex mutex;
  std::map<Backend*, Walker> of;
};

// It is never destroyed, since graphs may run during exit.
Walkers& walkers = *new Walkers;

Walker& WalkerOf(Backend* backend) {
  const std::scoped_lock lock(walkers.mutex);
  return walkers.of.try_emplace(backend, backend).first->second;
}

}  // namespace

int ComputeGraph(Backend* backend, Graph* graph) {
  const BackendSettings settings = SettingsOf(backend);
  const std::span<const Tensor* const> nodes(TheHost().graph_nodes(graph),
                                             TheHost().graph_n_nodes(graph));
  if (settings.wants_reference || nodes.empty()) return ComputeByGgml(backend, graph);
  ReportAtFirstGraph();
  try {
    Walker& walker = WalkerOf(backend);
    const Plan& plan = walker.PlanFor(nodes);
    return plan.steps().empty() ? kSuccess : walker.Compute(plan, settings);
  } catch (const std::bad_alloc&) {
    return ComputeByGgml(backend, graph);
  }
}

void ForgetBackend(Backend* backend) {
  const std::scoped_lock lock(walkers.mutex);
  walkers.of.erase(backend);
}

}  // namespace innertile::ggml
