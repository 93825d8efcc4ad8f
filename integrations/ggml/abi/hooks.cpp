#include "ggml/abi/hooks.h"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "ggml/abi/listing.h"
#include "ggml/abi/probe.h"

namespace innertile::ggml {
namespace {

// ggml's list is a vector, whose memory ggml will free.
template <typename T>
struct HostAllocator {
  // NOLINTBEGIN(readability-identifier-naming): the standard names these.
  using value_type = T;
  T* allocate(size_t count) { return static_cast<T*>(TheHost().operator_new(count * sizeof(T))); }
  void deallocate(T* memory, size_t /*count*/) {
    TheHost().operator_delete(static_cast<void*>(memory));
  }
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const HostAllocator&) const = default;
};

using BufferTypes = std::vector<BufferType*, HostAllocator<BufferType*>>;
using Supports = bool(void* self, Device*, const Tensor*);
using NodeHooksFor = void*(void* self, const Tensor*);

// A C++ object with virtual functions and no data.
struct Object {
  void** table;
};

// ggml's objects have fewer virtual functions than this, and at most two words before the first.
constexpr size_t kMostVirtuals = 12;
constexpr size_t kTablePrefix = 2;

// One of ggml's types, whose object has been given an altered copy of its table.
struct Altered {
  BufferType* type;
  Object* object;
  void** original;
  std::array<void*, kTablePrefix + kMostVirtuals> copy;
};

// Offsets in ggml_compute_params.
struct WorkerLayout {
  size_t index, count, team;
  std::optional<size_t> wants_reference;
};

struct State {
  Hooks hooks;
  BufferType* own;
  BufferTypes* list;  // null if hidden
  std::vector<BufferType*> others;
  BufferType* carrier;  // the type through which nodes arrive

  size_t object_slot, supports_slot, node_hooks_slot, compute_slot;
  WorkerLayout worker;
  Table type_table, node_table;
  Object type_object, node_object;
  std::deque<Altered> altered;
};

// Never destroyed: ggml calls through it until the process ends.
State& state = *new State();

Object* ObjectOf(BufferType* type) {
  return static_cast<Object*>(WordsOf(type)[state.object_slot]);
}

// The one private symbol that the plug-in looks for, under both the names that it has had.
BufferTypes* FindList() {
  // Without its allocator, as on Windows, the list is as good as hidden.
  if (TheHost().operator_new == nullptr || TheHost().operator_delete == nullptr) return nullptr;
  const Library cpu(TheHost().cpu_registry);
  for (const char* name : {"_Z39ggml_backend_cpu_get_extra_buffer_typesv",
                           "_Z39ggml_backend_cpu_get_extra_buffers_typev"}) {
    if (void* function = cpu.Find(name)) return &reinterpret_cast<BufferTypes& (*)()>(function)();
  }
  return nullptr;
}

std::vector<BufferType*> ListOthers() {
  std::vector<BufferType*> types;
  if (state.list != nullptr) {
    types.assign(state.list->begin(), state.list->end());
  } else {
    BufferType** offered = TheHost().dev_get_extra_bufts(TheHost().cpu);
    while (offered != nullptr && *offered != nullptr) types.push_back(*offered++);
  }
  std::erase(types, nullptr);
  return types;
}

// A type's object follows its device, after any empty fields that a release puts between them.
void PlaceDeviceAndObject() {
  Table recorders = TableOfRecorders();
  void* device = TheHost().buft_get_device(reinterpret_cast<BufferType*>(recorders.data()));
  const size_t slot = SlotHolding(recorders, device);
  constexpr size_t kFarthest = 4;
  if (slot + kFarthest >= kSlots) ThrowNotFound("a buffer type's device");
  state.object_slot = slot + 1;
  while (!state.others.empty() && ObjectOf(state.others[0]) == nullptr) {
    if (++state.object_slot > slot + kFarthest) ThrowNotFound("a buffer type's hooks");
  }
  WordsOf(state.own)[slot] = TheHost().cpu;
  WordsOf(state.own)[state.object_slot] = &state.type_object;
}

// Gives the carrier another object for a while.
class Substitution {
 public:
  explicit Substitution(Object& object) : original_(ObjectOf(state.carrier)) { Put(&object); }
  Substitution(const Substitution&) = delete;
  ~Substitution() { Put(original_); }

 private:
  static void Put(Object* object) { WordsOf(state.carrier)[state.object_slot] = object; }
  Object* original_;
};

void* OwnNodeHooks(void* /*self*/, const Tensor* /*node*/) { return &state.node_object; }

// False leaves the size of the work buffer to ggml, which can then still compute the node.
bool Plan(void* /*self*/, int /*threads*/, const Tensor* node) {
  state.hooks.plan(*node);
  return false;
}

template <typename Value>
Value Read(const std::byte* bytes, size_t offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), bytes + offset, sizeof(Value));
  return value;
}

bool Compute(void* /*self*/, const std::byte* params, const Tensor* node) {
  const WorkerLayout& at = state.worker;
  return state.hooks.compute(
      {.index = Read<int>(params, at.index),
       .count = Read<int>(params, at.count),
       .team = Read<const void*>(params, at.team),
       .wants_reference = at.wants_reference && params[*at.wants_reference] != std::byte{0}},
      *node);
}

void LearnVirtuals(Trial& trial, Tensor* w, Tensor* node) {
  const Host& host = TheHost();
  const auto compute = [&] { trial.Compute(node); };
  Table type_table = TableOfRecorders();
  Object type_object = {type_table.data()};
  const Substitution substitution(type_object);

  w->SetBuffer(trial.Own(host.buft_alloc_buffer(state.carrier, 0)));
  state.supports_slot =
      SlotOf("the hook that accepts weights", Record([&] { host.dev_supports_op(host.cpu, node); }),
             {Word(&type_object), Word(host.cpu), Word(node)});
  w->SetBuffer(nullptr);
  state.node_hooks_slot =
      SlotOf("the hook for nodes", Record(compute), {Word(&type_object), Word(node)});
  if (std::max(state.supports_slot, state.node_hooks_slot) >= kMostVirtuals) {
    ThrowNotFound("the end of a buffer type's hooks");
  }

  type_table[state.node_hooks_slot] = Slot(OwnNodeHooks);
  state.node_table = TableOfRecorders();
  std::vector<RecordedCall> calls = Record(compute);
  const Arguments either = {Word(&state.node_object), std::nullopt, Word(node)};
  const size_t plan_slot = SlotOf("the hook that plans a node", calls, either);
  // The other call gets an address where this one gets the number of threads, which is one.
  std::erase_if(calls, [](const auto& call) { return static_cast<int>(call.arguments[1]) == 1; });
  state.compute_slot = SlotOf("the hook that computes a node", calls, either);
  if (plan_slot == state.compute_slot) ThrowNotFound("the hook that plans a node");
  state.node_table = TableOfZeros();
  state.node_table[plan_slot] = Slot(Plan);
}

// The struct is smaller, and lies on a stack, where what follows can be read too.
using Snapshot = std::array<std::byte, 96>;

std::vector<Snapshot> SnapshotsOfParams(Trial& trial, Tensor* node, int threads) {
  static std::mutex mutex;
  static std::vector<Snapshot>* taken;
  std::vector<Snapshot> snapshots;
  snapshots.reserve(threads);
  taken = &snapshots;
  state.node_table[state.compute_slot] = Slot(+[](void* /*self*/, const Snapshot* params) {
    const std::scoped_lock lock(mutex);
    taken->push_back(*params);
    return true;
  });
  const Substitution substitution(state.type_object);
  trial.Compute(node, threads);
  if (snapshots.empty()) ThrowNotFound("the hook that computes a node");
  return snapshots;
}

template <typename Value, typename Predicate>
size_t OffsetInParams(const std::string& what, const Snapshot& a, const Snapshot& b,
                      const Predicate& is_there) {
  for (size_t at = 0; at < sizeof(Snapshot); at += sizeof(Value)) {
    if (is_there(Read<Value>(a.data(), at), Read<Value>(b.data(), at))) return at;
  }
  ThrowNotFound(what);
}

// LLVM's OpenMP keeps its workers. With this variable, which scikit-learn sets, a forked child
// waits for them for ever.
bool TeamWouldHangForks() {
  return std::getenv("KMP_INIT_AT_FORK") != nullptr &&
         Library(TheHost().cpu_registry).Find("__kmpc_fork_call") != nullptr;
}

void LearnWorkerLayout(Trial& trial, Tensor* node) {
  // OpenMP keeps a team for as long as the thread that began it, and a team does not survive a
  // fork, so this one is begun by a thread that then ends.
  const int threads = TeamWouldHangForks() ? 1 : 2;
  std::vector<Snapshot> team;
  std::exception_ptr failure;
  std::thread([&] {
    try {
      team = SnapshotsOfParams(trial, node, threads);
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  if (failure) std::rethrow_exception(failure);
  // OpenMP may be held to one thread, and then both of these are that one.
  const Snapshot& first = team.front();
  const Snapshot& last = team.back();
  const auto count = static_cast<int>(team.size());
  WorkerLayout& at = state.worker;
  at.index = OffsetInParams<int>("a thread's index", first, last, [&](int a, int b) {
    return std::min(a, b) == 0 && std::max(a, b) == count - 1;
  });
  at.count = OffsetInParams<int>("the number of threads", first, last,
                                 [&](int a, int b) { return a == count && b == count; });
  // Any zero passes for a lone thread's index, so it is believed only where every release has it.
  if (count == 1 && at.index + sizeof(int) != at.count) ThrowNotFound("a thread's index");
  // This node needs no work buffer, so the first address that the threads share is their pool's.
  constexpr uintptr_t kLowestAddress = 0x10000;
  // A lone thread's index and count would together pass for an address.
  Snapshot rest = first;
  std::fill_n(&rest[at.count], sizeof(int), std::byte{0});
  at.team = OffsetInParams<uintptr_t>("the thread pool", rest, last, [](uintptr_t a, uintptr_t b) {
    return a == b && a >= kLowestAddress && a % alignof(void*) == 0;
  });
  if (TheHost().set_use_ref == nullptr) return;
  const Snapshot usual = SnapshotsOfParams(trial, node, 1).front();
  TheHost().set_use_ref(trial.backend(), true);
  Snapshot reference = SnapshotsOfParams(trial, node, 1).front();
  std::copy_n(&usual[at.team], sizeof(void*), &reference[at.team]);  // each run has a new pool
  at.wants_reference =
      OffsetInParams<uint8_t>("the request for reference kernels", usual, reference,
                              [](uint8_t a, uint8_t b) { return a == 0 && b == 1; });
}

const Altered& AlteredOf(void* self) {
  return *std::ranges::find(state.altered, self, &Altered::object);
}

void Alter(BufferType* type, size_t slot, void* function) {
  Object* object = ObjectOf(type);
  if (object == nullptr) return;
  if (std::ranges::count(state.altered, object, &Altered::object) == 0) {
    Altered& added = state.altered.emplace_back(Altered{type, object, object->table});
    std::copy_n(object->table - kTablePrefix, added.copy.size(), added.copy.begin());
    object->table = &added.copy[kTablePrefix];
  }
  object->table[slot] = function;
}

void* SharedNodeHooks(void* self, const Tensor* node) {
  // Some of ggml's types compute nodes wherever the sources lie, and could not read packed ones.
  if (HasSourceIn(state.own, *node)) return &state.node_object;
  auto* original = reinterpret_cast<NodeHooksFor*>(AlteredOf(self).original[state.node_hooks_slot]);
  void* theirs = original(self, node);
  return theirs != nullptr ? theirs : &state.node_object;
}

bool OtherSupports(void* self, Device* device, const Tensor* node) {
  const Altered& other = AlteredOf(self);
  auto* original = reinterpret_cast<Supports*>(other.original[state.supports_slot]);
  return original(self, device, node) && state.hooks.supports(other.type, *node);
}

// Older releases ask every type about every node.
bool OwnSupports(void* /*self*/, Device* /*device*/, const Tensor* node) {
  return HasSourceIn(state.own, *node) && state.hooks.supports(state.own, *node);
}

}  // namespace

void Attach(BufferType* own, const Hooks& hooks) {
  state.hooks = {.plan = [](const Tensor&) {}};
  state.own = own;
  state.list = FindList();
  state.others = ListOthers();
  state.type_table = state.node_table = TableOfZeros();
  state.type_object = {state.type_table.data()};
  state.node_object = {state.node_table.data()};
  PlaceDeviceAndObject();
  if (state.list != nullptr) {
    // The first type to accept a weight gets it. Innertile is faster than ggml's AMX kernels too.
    state.list->insert(state.list->begin(), own);
    state.carrier = own;
  } else if (!state.others.empty()) {
    state.carrier = state.others.front();
  } else {
    ThrowNotFound("any extra buffer type");
  }

  Trial trial;
  Tensor* w = trial.Random(kF32, {4, 2, 1, 1});
  LearnVirtuals(trial, w, TheHost().mul_mat(trial.context(), w, trial.Random(kF32, {4, 1, 1, 1})));
  state.type_table[state.supports_slot] = Slot(OwnSupports);
  state.type_table[state.node_hooks_slot] = Slot(OwnNodeHooks);
  LearnWorkerLayout(trial, TheHost().add(trial.context(), w, w));
  state.hooks = hooks;
  state.node_table[state.compute_slot] = Slot(Compute);
  if (state.carrier != own) Alter(state.carrier, state.node_hooks_slot, Slot(SharedNodeHooks));
}

void Detach() {
  if (state.list != nullptr) std::erase(*state.list, state.own);
  for (const Altered& each : state.altered) each.object->table = each.original;
}

std::string FinishAttaching() {
  for (BufferType* type : state.others) Alter(type, state.supports_slot, Slot(OtherSupports));
  if (state.list == nullptr) {
    try {
      ListFirst(state.own, state.others, state.hooks.supports);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }
  // llama.cpp reads a copy of the list, which the first call makes.
  for (BufferType** offered = TheHost().dev_get_extra_bufts(TheHost().cpu); *offered != nullptr;) {
    if (*offered++ == state.own) return "";
  }
  return "the plug-in was loaded after the first model";
}

}  // namespace innertile::ggml
