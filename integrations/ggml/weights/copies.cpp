#include "ggml/weights/copies.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "ggml/abi/probe.h"
#include "ggml/weights/budget.h"
#include "ggml/weights/buffer.h"
#include "ggml/weights/placement.h"
#include "model/arithmetic.h"
#include "platform/process_limits.h"

namespace innertile::ggml {
namespace {

// ggml has yet to start its threads and to allocate its work buffer when it plans a first graph.
constexpr int64_t kReserve = 256 * kMiB;

struct Candidate {
  Matrices whole;
  int64_t room;
  std::shared_ptr<const Packed> copy;
};

// The weights in one of ggml's buffers over a mapped file.
struct Mapping {
  std::map<const std::byte*, Candidate> weights;
  std::optional<int64_t> locked_before_load;
  int64_t room = 0;
  int64_t bytes_copied = 0;
  bool is_settled = false;
};

struct State {
  std::mutex changing;  // held while copies are made or dropped, which may take long
  std::mutex reading;   // held too for each write to `mappings`
  std::map<Buffer*, Mapping> mappings;
  Table device;
  Buffer* (*allocate_for_cpu)(BufferType*, size_t);
};

// Never destroyed: graphs may run during exit.
State& state = *new State();

int64_t Total(int64_t Mapping::* bytes) {
  int64_t total = 0;
  for (const auto& [buffer, mapping] : state.mappings) total += mapping.*bytes;
  return total;
}

int64_t Spare() { return SpareMemory(Total(&Mapping::room)); }

// Unless the user has set a budget, copies leave as much memory spare as they take. That is for
// what the host takes bit by bit, such as a server's cache of prompts.
int64_t Allowance() {
  const int64_t spare = Spare() - kReserve;
  return Budget() ? spare : (spare - Total(&Mapping::bytes_copied)) / 2;
}

// This throws std::bad_alloc if the memory is refused after all.
void CopyWithin(int64_t allowance, Mapping& mapping) {
  std::vector<Candidate*> chosen;
  int64_t bytes = 0;
  for (auto& [address, weight] : mapping.weights) {
    if (bytes + weight.room > allowance) continue;
    chosen.push_back(&weight);
    bytes += weight.room;
  }
  if (chosen.empty()) return;
  const auto memory = std::make_shared<Reservation>(bytes);
  if (!Commit(memory->bytes())) throw std::bad_alloc();
  PreferHugePages(*memory);
  for (Candidate* weight : chosen) {
    auto copy =
        Pack(weight->whole, memory->bytes().subspan(mapping.bytes_copied, weight->room), memory);
    const std::scoped_lock lock(state.reading);
    weight->copy = std::move(copy);
    mapping.bytes_copied += weight->room;
  }
  if (HostHasLockedSince(mapping.locked_before_load) && !LockInMemory(memory->bytes())) {
    NoticeNotLocked();
  }
}

int AddWeight(Buffer* buffer, Tensor* tensor) {
  const std::optional<Matrices> whole = MatricesOf(ArrayOf(tensor));
  if (!whole || &tensor->root() != tensor) return 0;
  const std::scoped_lock lock(state.changing, state.reading);
  Mapping& mapping = state.mappings.at(buffer);
  const int64_t room = RoundUp(static_cast<int64_t>(RoomFor(*tensor)), kCacheLine);
  if (!mapping.weights.try_emplace(tensor->data(), Candidate{*whole, room}).second) return 0;
  mapping.room += room;
  bytes_granted += room;
  return 0;
}

void Forget(Buffer* buffer) {
  const std::scoped_lock lock(state.changing, state.reading);
  bytes_granted -= state.mappings.at(buffer).room;
  state.mappings.erase(buffer);
}

// The buffer is one of the CPU's own, which only tells of its tensors and of its end.
Buffer* Wrap(Device* /*device*/, void* address, size_t bytes, size_t largest_tensor) {
  ReportPlacement();
  const Host& host = TheHost();
  Buffer* buffer = host.dev_buffer_from_host_ptr(host.cpu, address, bytes, largest_tensor);
  if (buffer == nullptr || !Watch(buffer, AddWeight, Forget)) return buffer;
  const std::scoped_lock lock(state.changing, state.reading);
  state.mappings[buffer].locked_before_load = LockedBeforeLoad();
  return buffer;
}

Buffer* AllocateForCpu(BufferType* type, size_t bytes) {
  MakeRoomFor(static_cast<int64_t>(bytes));
  return state.allocate_for_cpu(type, bytes);
}

}  // namespace

void TakeMappedWeights() {
  const Host& host = TheHost();
  Table recorders = TableOfRecorders();
  auto* probe = reinterpret_cast<Device*>(recorders.data());
  // A device's functions are followed by its registry and its context.
  const size_t words = SlotHolding(recorders, host.dev_backend_reg(probe)) + 2;
  if (words > kSlots) ThrowNotFound("the end of a device");
  std::copy_n(WordsOf(host.cpu), words, state.device.begin());
  state.device[SlotOf("a device's buffer type", Record([&] { host.dev_buffer_type(probe); }),
                      {Word(probe)})] = Slot(OwnBufferType);
  state.device[SlotOf("a device's function that wraps memory",
                      Record([&] { host.dev_buffer_from_host_ptr(probe, &state, 64, 32); }),
                      {Word(probe), Word(&state), 64, 32})] = Slot(Wrap);
  std::replace(WordsOf(OwnBufferType()), WordsOf(OwnBufferType()) + kSlots,
               static_cast<void*>(host.cpu), static_cast<void*>(&state.device));

  void*& allocator = AllocatorOf(host.dev_buffer_type(host.cpu));
  state.allocate_for_cpu = reinterpret_cast<decltype(state.allocate_for_cpu)>(allocator);
  allocator = Slot(AllocateForCpu);
}

void MakeCopies(const Tensor& weight) {
  Buffer* buffer = weight.root().buffer();
  const auto unsettled = [&]() -> Mapping* {
    const std::scoped_lock lock(state.reading);
    const auto found = state.mappings.find(buffer);
    return found == state.mappings.end() || found->second.is_settled ? nullptr : &found->second;
  };
  if (unsettled() == nullptr) return;
  const std::scoped_lock changing(state.changing);
  Mapping* mapping = unsettled();
  if (mapping == nullptr) return;
  try {
    CopyWithin(Allowance(), *mapping);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the line below says it.
  }
  if (const int64_t left = mapping->room - mapping->bytes_copied; left > 0) NoticeInPlace(left);
  const std::scoped_lock lock(state.reading);
  mapping->is_settled = true;
}

std::shared_ptr<const Packed> CopyOf(const Tensor& weight, const Matrices& matrices) {
  const std::scoped_lock lock(state.reading);
  const auto mapping = state.mappings.find(weight.root().buffer());
  if (mapping == state.mappings.end()) return nullptr;
  const auto found = mapping->second.weights.find(weight.data());
  const bool is_whole = found != mapping->second.weights.end() && found->second.whole == matrices;
  return is_whole ? found->second.copy : nullptr;
}

void MakeRoomFor(int64_t bytes) {
  const std::scoped_lock changing(state.changing);
  if (Total(&Mapping::bytes_copied) == 0 || bytes <= Spare() / 2) return;
  const std::scoped_lock lock(state.reading);
  for (auto& [buffer, mapping] : state.mappings) {
    for (auto& [address, weight] : mapping.weights) weight.copy = nullptr;
    mapping.bytes_copied = 0;
    mapping.is_settled = false;
  }
}

}  // namespace innertile::ggml
