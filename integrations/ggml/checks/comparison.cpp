#include "ggml/checks/comparison.h"

#include <cmath>
#include <functional>
#include <utility>

#include "ggml/nodes/work.h"
#include "ggml/notice.h"
#include "ggml/service.h"

namespace innertile::ggml {
namespace {

// The squared error may be this share of the squared result. Two ways of rounding activations give
// about 1e-5.
constexpr double kMostError = 1e-3;

// What a node leaves unwritten must be the same on both sides.
std::vector<double> ValuesOf(Tensor* node, const std::function<void(Tensor*)>& compute) {
  const size_t bytes = TheHost().nbytes(node);
  std::memset(node->data(), 0, bytes);
  compute(node);
  const auto as = [&]<typename Value>(const Value* first) {
    const std::span values(first, bytes / sizeof(Value));
    return std::vector<double>(values.begin(), values.end());
  };
  return node->type() == kI32 ? as(reinterpret_cast<int32_t*>(node->data()))
                              : as(reinterpret_cast<float*>(node->data()));
}

}  // namespace

void Comparison::Compare(Tensor* theirs, Tensor* ours) {
  Service& service = TheService();
  TheHost().set_name(ours, kTrialName);
  const std::function<void(Tensor*)> by_ggml = [&](Tensor* node) { Compute(node); };
  const std::function<void(Tensor*)> directly = [&](Tensor* node) {
    const Work work = WorkOf(*node);
    if (Computer().Compute(work, {1}) == nullptr) ++service.nodes_checked;
  };
  // ggml brings these to the plug-in, which checks that way in too.
  const bool is_hooked = operation_.number.has_value();
  const auto served = std::exchange(service.operations, {});
  const std::vector<double> expected = ValuesOf(theirs, by_ggml);
  service.operations = {&operation_};
  service.nodes_checked = 0;
  const std::vector<double> found = ValuesOf(ours, is_hooked ? by_ggml : directly);
  service.operations = served;

  const std::string subject = std::string("this ggml's ") + operation_.name;
  if (!operation_.Understands(*ours)) {
    throw std::runtime_error(subject + " has a source or parameter which is new to the plug-in");
  }
  if (service.nodes_checked != 1) throw std::runtime_error(subject + " cannot be served");
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(found[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  if (!(error < kMostError * size)) throw std::runtime_error(subject + " gives other results");
}

void Admit(const Operation& operation, Check* check) {
  Comparison comparison(operation);
  check(comparison);
  TheService().operations.push_back(&operation);
}

void AdmitOrSayWhyNot(const Operation& operation, Check* check) {
  try {
    Admit(operation, check);
  } catch (const LackedBuilder&) {  // NOLINT(bugprone-empty-catch): no such node will come
  } catch (const std::runtime_error& error) {
    Notice(std::string("leaving ") + operation.name + " to ggml: " + error.what());
  }
}

}  // namespace innertile::ggml
