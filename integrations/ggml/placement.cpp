#include "placement.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>

#include "buffer.h"
#include "free_memory.h"
#include "product.h"

namespace innertile::ggml {
namespace {

struct Verdict {
  int64_t bytes;
  std::string reason_to_leave;  // empty if taken
  int64_t copied_bytes = 0;     // by Innertile or for AMX
  bool is_beyond_budget = false;
};

// A weight's name and its operation.
using OfferKey = std::pair<std::string, int>;

// The offers of one model.
struct Load {
  OfferKey first;
  int64_t budget;
  int64_t spent = 0;
  bool took_any = false;
  std::map<OfferKey, Verdict> verdicts;
  std::optional<OfferKey> kept_mapped;  // the latest offer, if no buffer type may copy it
};

thread_local std::optional<Load> load;

std::string Tenths(double value) {
  const int64_t tenths = std::llround(10 * value);
  return std::to_string(tenths / 10) + "." + std::to_string(tenths % 10);
}

std::string MiB(int64_t bytes) { return Tenths(static_cast<double>(bytes) / (1 << 20)) + " MiB"; }

int64_t Budget() {
  const char* text = std::getenv("INNERTILE_GGML_BUDGET");
  if (text != nullptr && *text != '\0') {
    if (const std::optional<int64_t> bytes = ParseBytes(text)) {
      return std::max<int64_t>(*bytes - static_cast<int64_t>(BytesInBuffers()), 0);
    }
    Log(LogLevel::kWarning, std::string("ignoring INNERTILE_GGML_BUDGET=") + text +
                                ", which is no size such as 512M or 8G");
  }
  // The other half is for the KV cache, and for the pages of the weights that stay mapped.
  return FreeMemory("") / 2;
}

// An offered weight has an empty buffer. So have the weights of a model that llama.cpp only
// measures, but it marks theirs.
const Tensor* OfferedWeight(const Tensor& node) {
  const Host& host = TheHost();
  for (const Tensor* source : node.sources) {
    if (source == nullptr || source->buffer == nullptr) continue;
    if (host.buffer_bytes(source->buffer) > 0) return nullptr;
    return host.buffer_usage(source->buffer) == kWeightsUsage ? nullptr : source;
  }
  return nullptr;
}

bool AmxAccepts(const Tensor& node) {
  const Host& host = TheHost();
  for (BufferType* type : host.buffer_types()) {
    if (type == nullptr || std::string_view(host.buffer_type_name(type)) != "AMX") continue;
    Tensor weight = *node.sources[0];
    Tensor offer = node;
    offer.sources[0] = &weight;
    weight.buffer = host.buffer_allocate(type, 0);
    const bool accepts = HooksOf(*type, *host.release)->Supports(host.cpu, &offer);
    host.buffer_free(weight.buffer);
    return accepts;
  }
  return false;
}

Verdict Judge(const Tensor& node, const Tensor& weight) {
  const auto bytes = static_cast<int64_t>(TheHost().tensor_bytes(&weight));
  if (!IsProduct(node) || node.sources[0] != &weight) return {bytes, "not multiplied"};
  if (TypeOf(weight) == 0) {
    return {bytes, std::string("in the format ") + TheHost().type_name(weight.type)};
  }
  if (!MatricesOf(weight) || !CanMultiply(node)) return {bytes, "in a special kind of product"};
  const auto room = static_cast<int64_t>(RoomFor(weight));
  const bool fits = room <= load->budget - load->spent;
  // While Innertile has taken nothing, AMX's copies are no more than without the plug-in.
  if ((fits || !load->took_any) && AmxAccepts(node)) return {bytes, "for ggml's AMX kernels", room};
  if (fits) return {bytes, "", room};
  return {
      .bytes = bytes,
      .reason_to_leave = "beyond the budget of " + MiB(load->budget) + " (INNERTILE_GGML_BUDGET)",
      .is_beyond_budget = true};
}

}  // namespace

bool Accepts(const Tensor& node) {
  const Tensor* weight = OfferedWeight(node);
  if (weight == nullptr) return true;
  const OfferKey key = {weight->name.data(), node.op};
  // llama.cpp first measures a model, allocating nothing, and then starts again.
  if (!load || key == load->first) load = Load{.first = key, .budget = Budget()};
  load->kept_mapped.reset();
  const Verdict verdict = Judge(node, *weight);
  const bool takes = verdict.reason_to_leave.empty();
  if (load->verdicts.try_emplace(key, verdict).second) load->spent += verdict.copied_bytes;
  if (verdict.is_beyond_budget) load->kept_mapped = key;
  load->took_any = load->took_any || takes;
  return takes;
}

bool MustStayMapped(const Tensor& node) {
  if (!load || !load->kept_mapped) return false;
  const Tensor* weight = OfferedWeight(node);
  return weight != nullptr && load->kept_mapped == OfferKey(weight->name.data(), node.op);
}

void ReportPlacement() {
  if (!load) return;
  std::map<std::string, int64_t> bytes_by_reason;
  int64_t total = 0;
  for (const auto& [key, verdict] : load->verdicts) {
    // An embedding table that is the output matrix too is offered twice, and counts once.
    const auto& [name, op] = key;
    const int product = TheHost().mul_mat;
    if (op != product && load->verdicts.contains({name, product})) continue;
    bytes_by_reason[verdict.reason_to_leave] += verdict.bytes;
    total += verdict.bytes;
  }
  load.reset();
  const int64_t taken = bytes_by_reason[""];
  bytes_by_reason.erase("");
  std::string text = "took none of " + MiB(total) + " of weights";
  if (taken > 0) {
    text = "took " + MiB(taken) + " of " + MiB(total) + " of weights (" +
           Tenths(100.0 * static_cast<double>(taken) / static_cast<double>(total)) + "%) for " +
           innertile_target();
  }
  const char* separator = "; left ";
  for (const auto& [reason, bytes] : bytes_by_reason) {
    text += separator + MiB(bytes) + " " + reason;
    separator = ", ";
  }
  Log(taken > 0 ? LogLevel::kInfo : LogLevel::kWarning, text);
}

}  // namespace innertile::ggml
