#include "ggml/graph/plan.h"

#include <algorithm>
#include <limits>
#include <unordered_set>
#include <utility>

#include "ggml/graph/joins.h"

namespace innertile::ggml {
namespace {

// One AVX2 core does about this much in a cycle.
constexpr double kBytesInACycle = 4;
constexpr double kOperationsInACycle = 64;

// Most of ggml's operations do more than move their bytes, and few use vectors.
constexpr double kOtherOperationsSlowness = 10;
constexpr auto kMovingOperations =
    std::to_array<std::string_view>({"GET_ROWS", "SET_ROWS", "CPY", "CONT", "CONCAT", "FILL",
                                     "REPEAT", "PAD", "SUM_ROWS", "ADD_ID"});

// Waiting at ggml's barriers costs about this share of the time, on an idle machine.
constexpr double kMostIdleShare = 0.05;

double CyclesOf(const Step& step) {
  const double cycles =
      std::max(step.cost.bytes / kBytesInACycle, step.cost.operations / kOperationsInACycle);
  if (!step.IsLeft()) return cycles;
  const std::string_view name = TheHost().op_desc(step.nodes.front());
  // A program's own operation may do anything, and may count on its threads.
  if (name.find("CUSTOM") != std::string_view::npos) return std::numeric_limits<double>::infinity();
  const bool only_moves = std::ranges::count(kMovingOperations, name) > 0;
  return only_moves ? cycles : cycles * kOtherOperationsSlowness;
}

bool ComputesSomething(const Tensor* node) {
  return !TheOperations().IsView(*node) && node->IsMarkedForComputing() &&
         TheHost().nelements(node) > 0;
}

}  // namespace

Plan::Plan(std::span<const Tensor* const> nodes) {
  std::vector<const Tensor*> computing;
  std::ranges::copy_if(nodes, std::back_inserter(computing), ComputesSomething);
  steps_ = JoinedSteps(computing);
  for (Step& step : steps_) {
    step.cost = CostOf(step.work, *step.nodes.front());
    (step.IsLeft() ? left_cycles_ : own_cycles_) += CyclesOf(step);
    if (const auto* product = std::get_if<Product>(&step.work);
        product != nullptr && tokens_ == 0) {
      tokens_ =
          product->IsRouted() ? product->d.sizes[2] : product->d.Count() / product->d.sizes[0];
    }
  }
  Remember(nodes);
}

void Plan::Remember(std::span<const Tensor* const> nodes) {
  tensors_.assign(nodes.begin(), nodes.end());
  std::unordered_set<const Tensor*> known(nodes.begin(), nodes.end());
  const auto add = [&](const Tensor* tensor) {
    if (tensor != nullptr && known.insert(tensor).second) tensors_.push_back(tensor);
  };
  for (size_t i = 0; i < tensors_.size(); ++i) {
    const Tensor& tensor = *tensors_[i];
    if (i < nodes.size()) std::ranges::for_each(tensor.sources(), add);
    add(&tensor.root());
    meanings_.insert(meanings_.end(), tensor.Meaning().begin(), tensor.Meaning().end());
  }
}

bool Plan::Fits(std::span<const Tensor* const> nodes) const {
  if (!std::equal(nodes.begin(), nodes.end(), tensors_.begin())) return false;
  const std::byte* kept = meanings_.data();
  return std::ranges::all_of(tensors_, [&](const Tensor* tensor) {
    const std::span<const std::byte> now = tensor->Meaning();
    return std::memcmp(now.data(), std::exchange(kept, kept + now.size()), now.size()) == 0;
  });
}

bool Plan::LeavesTooMuchForOneOf(int threads) const {
  return left_cycles_ * (threads - 1) > kMostIdleShare * own_cycles_;
}

}  // namespace innertile::ggml
