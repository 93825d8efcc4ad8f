#include "ggml/graph/node_hook.h"

#include <map>
#include <mutex>

#include "ggml/graph/accounts.h"
#include "ggml/graph/crew.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/copies.h"
#include "ggml/weights/placement.h"
#include "platform/os.h"

namespace innertile::ggml {
namespace {

// A crew is idle between nodes, so a new pool at a freed one's address can take it over.
Crew& CrewOf(const Worker& worker) {
  thread_local const void* team = nullptr;
  thread_local Crew* crew = nullptr;
  if (team != worker.team) {
    static std::mutex mutex;
    static auto* crews = new std::map<const void*, Crew>;  // graphs may run during exit
    const std::scoped_lock lock(mutex);
    crew = &(*crews)[team = worker.team];
  }
  return *crew;
}

// Says whether the node is done.
bool Lead(const Operation& operation, const Tensor& node, const Threads& threads) {
  const int64_t start = os::Nanoseconds();
  const Work work = WorkOf(node);
  if (!std::holds_alternative<LeftToGgml>(work)) {
    thread_local Computer computer;
    const char* failure = computer.Compute(work, threads);
    if (failure == nullptr) {
      CountServed(work, os::Nanoseconds() - start);
      return true;
    }
    NoticeFallback(node, failure);
  } else if (!TheService().is_checking && !operation.Understands(node)) {
    NoticeOnce(std::string("leaving to ggml each ") + operation.name +
               " that has a source or parameter which is new to the plug-in");
  }
  CountLeft();
  return false;
}

}  // namespace

void PlanNode(const Tensor& node) {
  ReportAtFirstGraph();
  if (TheOperations().IsView(node)) return;
  const bool is_product = ProductOf(node).has_value();
  // ggml's threads would spin while the copies are made, and it computes fused nodes unseen.
  if (is_product) MakeCopies(*node.sources()[0]);
  MakePlain(node, is_product);
}

bool ComputeNode(const Worker& worker, const Tensor& node) {
  const Operation* operation = TheOperations().Of(node);
  if (operation == nullptr || !TheService().Serves(*operation)) return false;
  Crew& crew = CrewOf(worker);
  if (worker.index != 0) return crew.Help(worker.index);
  const bool is_done = !worker.wants_reference && Lead(*operation, node, crew.Lend(worker.count));
  if (!is_done) MakePlain(node, false);
  crew.Dismiss(worker.count - 1, is_done);
  return is_done;
}

}  // namespace innertile::ggml
