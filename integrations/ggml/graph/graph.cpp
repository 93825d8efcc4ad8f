#include "ggml/graph/graph.h"

#include <chrono>

#include "common/tally.h"
#include "ggml/graph/attention.h"
#include "ggml/graph/multiplier.h"
#include "ggml/graph/shared_activations.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/copies.h"
#include "ggml/weights/placement.h"

namespace innertile::ggml {
namespace {

// What a leading thread keeps from node to node.
struct Workspace {
  Leader leader;
  Multiplier multiplier{leader};
};

// A weight of the plug-in's can always be brought to ggml's layout. ggml's repacked ones cannot.
bool CanReach(const Tensor& node) {
  return std::ranges::all_of(node.sources(), [](const Tensor* source) {
    return source == nullptr || IsInHostMemory(*source) || WeightOf(*source) != nullptr;
  });
}

void MakePlain(const Tensor* tensor) {
  if (Weight* weight = tensor == nullptr ? nullptr : WeightOf(*tensor)) weight->MakePlain();
}

void NoticeWhyLeft(const Operation& operation, const Tensor& node) {
  if (!TheService().is_checking && !operation.Understands(node)) {
    NoticeOnce(std::string("leaving to ggml each ") + operation.name +
               " that has a source or parameter which is new to the plug-in");
  }
}

innertile_status Multiply(const Product& product, const Tensor& node, int threads,
                          Multiplier& multiplier) {
  std::shared_ptr<const Packed> packed;
  if (Weight* weight = WeightOf(*node.sources()[0])) {
    LockLikeItsModel(*node.sources()[0]);
    packed = weight->PackedAs(product.matrices);
  } else {
    packed = CopyOf(*node.sources()[0], product.matrices);
  }
  const bool shares = product.CanShareActivations() && BeginSharing(node);
  const innertile_status status = multiplier.Multiply(product, packed.get(), threads, shares);
  // ggml would not check the ids, and would write out of bounds.
  if (status == INNERTILE_INVALID_ARGUMENT && product.IsRouted()) {
    Abort(std::string("cannot multiply by ") + product.name + ": " + innertile_last_error());
  }
  return status;
}

// Whether the node is done.
bool Lead(const Operation& operation, const Tensor& node, int threads, Workspace& workspace) {
  const char* cause = "out of memory";
  try {
    if (!CanReach(node)) return false;
    innertile_status status = INNERTILE_OK;
    if (const std::optional<Product> product = ProductOf(node)) {
      status = Multiply(*product, node, threads, workspace.multiplier);
    } else if (const std::optional<Attention> attention = AttentionOf(node)) {
      status = Attend(*attention, threads, workspace.leader);
    } else {
      NoticeWhyLeft(operation, node);
      return false;
    }
    if (status == INNERTILE_OK) return true;
    if (status != INNERTILE_OUT_OF_MEMORY) cause = innertile_last_error();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): `cause` says it.
  }
  const std::string text = std::string("a ") + operation.name + " falls back on ggml: " + cause;
  if (!workspace.leader.CanDecline()) Abort(text);
  NoticeOnce(text);
  CancelSharing();
  return false;
}

void Count(const Operation& operation, bool is_done, std::chrono::nanoseconds time, Tally& tally) {
  if (!is_done) {
    ++tally.nodes_left;
  } else {
    (&operation == &TheOperations().attention ? tally.attention : tally.products).Add(time);
  }
}

}  // namespace

void PlanNode(const Tensor& node) {
  if (!TheService().is_checking) {
    // A model of which nothing is packed gets no buffer, so this is the first sign that it loaded.
    ReportPlacement();
    ReportService();
  }
  if (TheOperations().IsView(node)) return;
  const std::optional<Product> product = ProductOf(node);
  PlanSharing(node, product && product->CanShareActivations());
  if (product) MakeCopies(*node.sources()[0]);
  // That must be done now, since ggml computes fused nodes without showing them.
  MakePlain(&node);
  for (const Tensor* source : node.sources().subspan(product ? 1 : 0)) MakePlain(source);
}

bool ComputeNode(const Worker& worker, const Tensor& node) {
  Service& service = TheService();
  const Operation* operation = TheOperations().Of(node);
  if (operation == nullptr || !service.Serves(*operation)) return false;
  if (worker.index != 0) return Help(worker);

  using Clock = std::chrono::steady_clock;
  Tally* tally = service.is_checking || worker.wants_reference ? nullptr : TheTally();
  const Clock::time_point start = tally == nullptr ? Clock::time_point() : Clock::now();
  thread_local Workspace workspace;
  workspace.leader.Begin(worker);
  const bool is_done = !worker.wants_reference && Lead(*operation, node, worker.count, workspace);
  if (!is_done) MakePlain(node.sources()[0]);
  workspace.leader.End(is_done);
  if (tally != nullptr) Count(*operation, is_done, Clock::now() - start, *tally);
  if (service.is_checking && is_done) ++service.nodes_checked;
  return is_done;
}

}  // namespace innertile::ggml
