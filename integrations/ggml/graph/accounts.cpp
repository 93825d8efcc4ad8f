#include "ggml/graph/accounts.h"

#include <utility>

#include "common/tally.h"
#include "ggml/notice.h"
#include "ggml/service.h"

namespace innertile::ggml {

void CountServed(const Work& work, int64_t nanoseconds) {
  if (TheService().is_checking) {
    ++TheService().nodes_checked;
  } else if (Tally* tally = TheTally()) {
    Tally::Calls& calls = std::holds_alternative<Product>(work)     ? tally->products
                          : std::holds_alternative<Attention>(work) ? tally->attention
                                                                    : tally->other_nodes;
    calls.Add(std::chrono::nanoseconds(nanoseconds));
  }
}

void CountLeft() {
  if (IsCounting()) ++TheTally()->nodes_left;
}

void NoticeFallback(const Tensor& node, const char* cause) {
  NoticeOnce(std::string("a ") + TheHost().op_desc(&node) + " falls back on ggml: " + cause);
}

bool IsCounting() { return !TheService().is_checking && TheTally() != nullptr; }

bool IsProfiling() { return IsCounting() && TheTally()->profile.is_wanted; }

void AddToProfile(const Step& step, int64_t tokens, int64_t nanoseconds) {
  std::string name;
  std::string_view last;
  for (const Tensor* node : step.nodes) {
    const std::string_view operation = TheHost().op_desc(node);
    if (operation != std::exchange(last, operation))
      name.append(name.empty() ? "" : " + ").append(operation);
  }
  TheTally()->profile.Add(tokens, name, !step.IsLeft(), nanoseconds, step.cost.bytes,
                          step.cost.operations);
}

}  // namespace innertile::ggml
