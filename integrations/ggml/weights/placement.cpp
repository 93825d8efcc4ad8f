#include "ggml/weights/placement.h"

#include <algorithm>
#include <map>

#include "ggml/graph/devices.h"
#include "ggml/nodes/product.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/budget.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/copies.h"
#include "ggml/weights/pages.h"
#include "platform/process_limits.h"

namespace innertile::ggml {
namespace {

struct Verdict {
  enum Home { kPacked, kInPlace, kGgml };

  int64_t bytes;
  Home home;
  std::string reason;  // for not being packed; none for a weight that nothing multiplies
};

// A weight's name and its operation.
using OfferKey = std::pair<std::string, int>;

// The offers of one model.
struct Load {
  OfferKey first;
  int64_t budget;
  int64_t spent = 0;
  std::map<OfferKey, Verdict> verdicts;
};

thread_local std::optional<Load> load;
thread_local std::optional<int64_t> locked_before_last_load;
std::atomic<bool> has_reported = false;

void BeginLoad(const OfferKey& first) {
  load = Load{first, std::max<int64_t>(Budget().value_or(INT64_MAX) - bytes_granted, 0)};
  locked_before_last_load = LockedMemory();
  // The model's file is about to be mapped, and its size is not known here.
  if (HasAddressLimit()) MakeRoomFor(INT64_MAX);
}

// An offered weight has an empty buffer. So have the weights of a model that llama.cpp only
// measures, but it marks theirs.
const Tensor* OfferedWeight(BufferType* type, const Tensor& node) {
  const Host& host = TheHost();
  for (const Tensor* source : node.sources()) {
    Buffer* buffer = source == nullptr ? nullptr : source->buffer();
    if (buffer == nullptr || host.buffer_get_type(buffer) != type) continue;
    const bool is_offer =
        host.buffer_get_size(buffer) == 0 && host.buffer_get_usage(buffer) != kWeightsUsage;
    return is_offer ? source : nullptr;
  }
  return nullptr;
}

OfferKey KeyOf(const Tensor& node, const Tensor& weight) {
  // whisper.cpp's weights have no names.
  const bool is_named = *weight.name() != '\0';
  return {is_named ? weight.name() : std::to_string(reinterpret_cast<uintptr_t>(&weight)),
          node.op()};
}

Verdict Judge(const Tensor& node, const Tensor& weight) {
  const auto bytes = static_cast<int64_t>(TheHost().nbytes(&weight));
  const Operation* operation = TheOperations().Of(node);
  if (!TheOperations().IsProduct(operation) || node.sources()[0] != &weight) {
    return {bytes, Verdict::kGgml};
  }
  if (!MatricesOf(ArrayOf(&weight))) {
    return {bytes, Verdict::kGgml,
            std::string("in the format ") + TheHost().type_name(weight.type())};
  }
  if (!ProductOf(node)) return {bytes, Verdict::kGgml, std::string("in ") + operation->name};
  // A device can fetch a weight only from ggml's own layout.
  if (const char* device = DeviceThatOffloads(node)) {
    return {bytes, Verdict::kInPlace, std::string("so that large batches can go to ") + device};
  }
  if (const std::string& reason = TheService().reason_for_no_copies; !reason.empty()) {
    return {bytes, Verdict::kInPlace, "since " + reason};
  }
  const auto room = static_cast<int64_t>(RoomFor(weight));
  if (room > load->budget - load->spent) {
    return {bytes, Verdict::kInPlace,
            "beyond the budget of " + MiB(load->budget) + " (INNERTILE_GGML_BUDGET)"};
  }
  load->spent += room;
  return {bytes, Verdict::kPacked};
}

std::string Joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : ", ") + part;
  return text;
}

void Report(const std::string& weights, std::vector<std::string> left) {
  has_reported = true;
  const bool attends = TheService().Serves(TheOperations().attention);
  if (!attends) left.emplace_back("attention");
  Notice(std::string("serving ") + (attends ? "attention and " : "") + weights + " for " +
         innertile_target() + (left.empty() ? "" : "; left to ggml: " + Joined(left)));
}

}  // namespace

bool AnswerOffer(BufferType* type, const Tensor& node) {
  const Tensor* weight = OfferedWeight(type, node);
  if (weight == nullptr) return true;
  const OfferKey key = KeyOf(node, *weight);
  // llama.cpp first measures a model, allocating nothing, and then starts again.
  if (!load || (key == load->first && load->verdicts.size() > 1)) BeginLoad(key);
  auto found = load->verdicts.find(key);
  if (found == load->verdicts.end()) {
    found = load->verdicts.emplace(key, Judge(node, *weight)).first;
  }
  // ggml may repack what Innertile does not multiply.
  return found->second.home == (type == OwnBufferType() ? Verdict::kPacked : Verdict::kGgml);
}

std::optional<int64_t> LockedBeforeLoad() { return locked_before_last_load; }

bool HostHasLockedSince(std::optional<int64_t> locked_before_load) {
  return locked_before_load && LockedMemory() > *locked_before_load;
}

void NoticeNotLocked() {
  NoticeOnce(std::string("cannot lock the packed weights; ") + kWayToLockMore +
             ", or set INNERTILE_GGML_BUDGET=0");
}

void NoticeInPlace(int64_t bytes) {
  NoticeOnce(MiB(bytes) + " of the weights stay in place, since no memory is spare for copies");
}

void ReportPlacement() {
  if (!load) return;
  std::map<std::pair<Verdict::Home, std::string>, int64_t> bytes_by_fate;
  for (const auto& [key, verdict] : load->verdicts) {
    // An embedding table that is the output matrix too is offered twice, and counts once.
    const auto& [name, op] = key;
    const int product = *TheOperations().mul_mat.number;
    if (op != product && load->verdicts.contains({name, product})) continue;
    bytes_by_fate[{verdict.home, verdict.reason}] += verdict.bytes;
  }
  load.reset();
  std::vector<std::string> served;
  std::vector<std::string> left;
  for (const auto& [fate, bytes] : bytes_by_fate) {
    const auto& [home, reason] = fate;
    if (home == Verdict::kPacked) served.push_back(MiB(bytes) + " packed");
    if (home == Verdict::kInPlace) served.push_back(MiB(bytes) + " in place " + reason);
    if (home == Verdict::kGgml && !reason.empty()) left.push_back(MiB(bytes) + " " + reason);
  }
  // With a GPU's host buffer ahead of them, the extra types are offered only a few odd weights.
  Report(served.empty() ? "any other weights in place" : "weights (" + Joined(served) + ")", left);
}

void ReportAtFirstGraph() {
  if (TheService().is_checking) return;
  ReportPlacement();
  if (!has_reported && !has_reported.exchange(true)) {
    const std::string& reason = TheService().reason_for_no_copies;
    Report("weights (in place since " + (reason.empty() ? "none are offered for packing" : reason) +
               ")",
           {});
  }
}

}  // namespace innertile::ggml
