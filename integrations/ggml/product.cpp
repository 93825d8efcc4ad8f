#include "product.h"

#include <algorithm>
#include <unordered_map>

#include "crew.h"
#include "skipped_slots.h"

namespace innertile::ggml {
namespace {

// Those of freed models are never found again, so at this many all are dropped.
constexpr size_t kMostPlans = 4096;

struct Layout {
  int32_t type;
  std::array<int64_t, 4> sizes;
  std::array<int64_t, 4> strides;

  bool operator==(const Layout&) const = default;
};

// All that a plan depends on besides its packed weights.
struct Signature {
  std::array<Layout, 4> layouts;
  const void* ids;
  const char* name;
  int threads;
  const void* cache;
  size_t cache_bytes;

  bool operator==(const Signature&) const = default;
};

struct KeptPlan {
  Signature signature;
  std::unique_ptr<innertile_plan, decltype(&innertile_plan_free)> plan = {nullptr,
                                                                          innertile_plan_free};
};

// What a leading thread keeps from node to node. Contexts that run at once have different leaders.
struct Workspace {
  Leader leader;
  // The last plan of each weight. One token after another finds it there.
  std::unordered_map<uint64_t, KeptPlan> plans;
  // Not in ggml's work buffer, which the nodes between Q, K and V overwrite.
  std::vector<std::byte> cache;
  const Tensor* cached_for = nullptr;
  LiveSlots live_slots;
};

bool IsRouted(const Tensor& node) { return node.op == TheHost().mul_mat_id; }

bool HasWholeStrides(const Tensor& tensor, int64_t element_bytes) {
  return std::ranges::all_of(tensor.strides,
                             [&](int64_t stride) { return stride % element_bytes == 0; });
}

// In elements.
std::array<int64_t, 4> StridesOf(const Tensor& tensor, int64_t element_bytes) {
  std::array<int64_t, 4> strides = tensor.strides;
  for (int64_t& stride : strides) stride /= element_bytes;
  return strides;
}

void Check(innertile_status status, const Tensor& node) {
  if (status == INNERTILE_OK) return;
  Abort(std::string("cannot multiply by ") + RootOf(*node.sources[0]).name.data() + ": " +
        innertile_last_error());
}

Signature SignatureOf(const Tensor& node, int threads, const Workspace& workspace) {
  const auto layout = [](const Tensor* tensor) {
    return tensor == nullptr ? Layout{} : Layout{tensor->type, tensor->sizes, tensor->strides};
  };
  const Tensor* ids = node.sources[2];
  return {.layouts = {layout(&node), layout(node.sources[0]), layout(node.sources[1]), layout(ids)},
          .ids = ids == nullptr ? nullptr : ids->data,
          .name = RootOf(*node.sources[0]).name.data(),
          .threads = threads,
          .cache = workspace.cache.data(),
          .cache_bytes = workspace.cache.size()};
}

void LendCache(const Tensor& node, Workspace& workspace, innertile_problem& problem) {
  size_t bytes = 0;
  Check(innertile_activation_cache_size(&problem, &bytes), node);
  if (bytes > workspace.cache.size()) {
    workspace.cache.assign(bytes, std::byte{0});
    workspace.cached_for = nullptr;
  }
  problem.activation_cache = workspace.cache.data();
  problem.activation_cache_size = workspace.cache.size();
}

innertile_plan* MakePlan(const Tensor& node, const Packed& packed, int threads,
                         Workspace& workspace) {
  const Tensor& w = *node.sources[0];
  const Tensor& x = *node.sources[1];
  const auto a = StridesOf(x, innertile_type_block_bytes(TypeOf(x)));
  const auto c = StridesOf(node, sizeof(float));
  const int row = IsRouted(node) ? 2 : 1;

  innertile_problem problem = innertile_problem_init();
  problem.m = x.sizes[row];
  problem.n = w.sizes[1];
  problem.k = w.sizes[0];
  problem.a = {.type = TypeOf(x), .row_stride = a[row], .column_stride = a[0]};
  problem.c = {.type = INNERTILE_F32, .row_stride = c[row], .column_stride = c[0]};
  problem.weights = packed.weights.get();
  problem.threads = threads;
  problem.parallel_for = Leader::Lend;
  problem.parallel_for_context = &workspace.leader;
  problem.name = RootOf(w).name.data();

  innertile_plan* plan = nullptr;
  if (IsRouted(node)) {
    const Tensor& ids = *node.sources[2];
    const auto id_strides = StridesOf(ids, sizeof(int32_t));
    const innertile_routing routing = {.size = sizeof routing,
                                       .ids = static_cast<const int32_t*>(ids.data),
                                       .used = ids.sizes[0],
                                       .id_token_stride = id_strides[1],
                                       .id_slot_stride = id_strides[0],
                                       .a_slots = x.sizes[1],
                                       .a_slot_stride = a[1],
                                       .c_slot_stride = c[1]};
    problem.routing = &routing;
    Check(innertile_plan_create(&problem, &plan), node);
    return plan;
  }

  // Each outer dimension splits into W's planes and the planes of X that share one.
  const int64_t repeats2 = x.sizes[2] / w.sizes[2];
  const int64_t repeats3 = x.sizes[3] / w.sizes[3];
  const std::array<int64_t, 4> shape = {w.sizes[3], repeats3, w.sizes[2], repeats2};
  const std::array<int64_t, 4> a_batch = {repeats3 * a[3], a[3], repeats2 * a[2], a[2]};
  const std::array<int64_t, 4> b_batch = {w.sizes[2], 0, 1, 0};
  const std::array<int64_t, 4> c_batch = {repeats3 * c[3], c[3], repeats2 * c[2], c[2]};
  problem.batch_rank = shape.size();
  problem.batch_shape = shape.data();
  problem.a.batch_strides = a_batch.data();
  problem.b.batch_strides = b_batch.data();
  problem.c.batch_strides = c_batch.data();
  if (CanShareActivations(node)) LendCache(node, workspace, problem);
  Check(innertile_plan_create(&problem, &plan), node);
  return plan;
}

const innertile_plan* PlanFor(const Tensor& node, const Packed& packed, int threads,
                              Workspace& workspace) {
  if (workspace.plans.size() >= kMostPlans) workspace.plans.clear();
  KeptPlan& kept = workspace.plans[packed.serial];
  if (kept.plan == nullptr || kept.signature != SignatureOf(node, threads, workspace)) {
    kept.plan.reset(MakePlan(node, packed, threads, workspace));
    kept.signature = SignatureOf(node, threads, workspace);
  }
  return kept.plan.get();
}

}  // namespace

bool IsProduct(const Tensor& node) { return node.op == TheHost().mul_mat || IsRouted(node); }

bool CanMultiply(const Tensor& node) {
  const Tensor& x = *node.sources[1];
  const innertile_type type = TypeOf(x);
  if (innertile_type_block_values(type) != 1 || TypeOf(node) != INNERTILE_F32) return false;
  const int64_t element_bytes = innertile_type_block_bytes(type);
  if (x.strides[0] != element_bytes || !HasWholeStrides(x, element_bytes)) return false;
  if (!IsRouted(node)) return node.sources[2] == nullptr && node.op_params[kHintParam] == 0;
  return node.sources[3] == nullptr && HasWholeStrides(*node.sources[2], sizeof(int32_t));
}

bool CanShareActivations(const Tensor& node) {
  const Tensor& w = *node.sources[0];
  return !IsRouted(node) && w.sizes[2] * w.sizes[3] == 1 &&
         innertile_type_block_values(TypeOf(w)) > 1;
}

void Multiply(const ComputeParams& params, const Tensor& node, const Packed& packed,
              const Tensor* earlier) {
  thread_local Workspace workspace;
  if (IsRouted(node) && SkipsSlots(node)) {
    Multiply(params, workspace.live_slots.Gather(node), packed, nullptr);
    return workspace.live_slots.Scatter(node);
  }
  const innertile_plan* plan = PlanFor(node, packed, params.threads, workspace);
  if (CanShareActivations(node)) {
    if (earlier == nullptr || earlier != workspace.cached_for) {
      innertile_activation_cache_clear(workspace.cache.data());
    }
    workspace.cached_for = &node;
  }
  workspace.leader.Begin(params);
  Check(innertile_plan_run(plan, node.sources[1]->data, nullptr, node.data), node);
  workspace.leader.End();
}

}  // namespace innertile::ggml
