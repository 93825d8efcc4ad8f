#include "ggml/abi/backend.h"

#include <cstring>
#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "ggml/abi/probe.h"
#include "ggml/abi/slots.h"
#include "ggml/abi/trial.h"

namespace innertile::ggml {
namespace {

// A field of the struct that one of a backend's slots points to.
struct Field {
  size_t slot;
  size_t offset;
};

// This has more room than ggml's parameters of a pool take.
using PoolParams = std::array<int, 4096>;

struct State {
  BackendHooks hooks;
  size_t compute_slot, free_slot, pool_threads_index;
  Field threads, pool, should_abort, abort_data;
  std::optional<Field> wants_reference;

  int (*compute)(Backend*, Graph*);
  void (*free)(Backend*);
  GetProcAddress* get_proc_address;
  ThreadPool* (*new_pool)(const PoolParams*);
  void (*free_pool)(ThreadPool*);

  std::mutex mutex;
  std::map<const ThreadPool*, int> ordinary_pools;  // and their threads
};

// It is never destroyed, since ggml calls through it until the process ends.
State& state = *new State();

// Has a setter write to a made-up backend, each of whose slots points to a block of zeros.
template <typename Value>
Field FieldSetBy(const std::string& what, Value value, const std::function<void(Backend*)>& set) {
  const Host& host = TheHost();
  std::vector<std::array<std::byte, 256>> blocks(kSlots);
  Table backend;
  for (size_t slot = 0; slot < kSlots; ++slot) backend[slot] = &blocks[slot];
  auto* made_up = reinterpret_cast<Backend*>(backend.data());
  const size_t guid_slot = SlotHolding(backend, host.backend_guid(made_up));
  if (guid_slot == kSlots) ThrowNotFound("a backend's identifier");
  backend[guid_slot] = host.backend_guid(Trial().backend());
  set(made_up);
  for (size_t slot = 0; slot < kSlots; ++slot) {
    for (size_t at = 0; at < sizeof blocks[slot]; at += sizeof(Value)) {
      if (std::memcmp(&blocks[slot][at], static_cast<const void*>(&value), sizeof(Value)) == 0)
        return {slot, at};
    }
  }
  ThrowNotFound("a backend's " + what);
}

template <typename Value>
Value Read(Backend* backend, Field field) {
  Value value;
  std::memcpy(static_cast<void*>(&value),
              static_cast<std::byte*>(WordsOf(backend)[field.slot]) + field.offset, sizeof(Value));
  return value;
}

void LearnSettings() {
  const Host& host = TheHost();
  constexpr int kThreads = 77;
  state.threads =
      FieldSetBy("threads", kThreads, [&](Backend* b) { host.set_n_threads(b, kThreads); });
  auto* pool = reinterpret_cast<ThreadPool*>(&state);
  state.pool = FieldSetBy("pool", pool, [&](Backend* b) { host.set_threadpool(b, pool); });
  AbortCallback* callback = [](void*) { return false; };
  const auto set_callback = [&](Backend* b) { host.set_abort_callback(b, callback, pool); };
  state.should_abort = FieldSetBy("abort callback", callback, set_callback);
  state.abort_data = FieldSetBy("abort callback's data", pool, set_callback);
  if (host.set_use_ref != nullptr) {
    state.wants_reference = FieldSetBy("request for reference kernels", true,
                                       [&](Backend* b) { host.set_use_ref(b, true); });
  }
  PoolParams params = {};
  host.threadpool_params_init(&params, kThreads);
  state.pool_threads_index = std::ranges::find(params, kThreads) - params.begin();
  if (state.pool_threads_index == params.size()) ThrowNotFound("a pool's threads");
}

void Free(Backend* backend) {
  state.hooks.forget(backend);
  state.free(backend);
}

void SetThreadsAndAdopt(Backend* backend, int threads) {
  TheHost().set_n_threads(backend, threads);
  Adopt(backend);
}

// A pool is opaque, so its parameters are caught as it is made.
ThreadPool* NewPool(const PoolParams* params) {
  PoolParams usual;
  const int threads = params->data()[state.pool_threads_index];
  TheHost().threadpool_params_init(&usual, threads);
  const bool is_ordinary = TheHost().threadpool_params_match(params, &usual);
  ThreadPool* pool = state.new_pool(params);
  const std::scoped_lock lock(state.mutex);
  state.ordinary_pools.erase(pool);
  if (is_ordinary) state.ordinary_pools.emplace(pool, threads);
  return pool;
}

void FreePool(ThreadPool* pool) {
  {
    const std::scoped_lock lock(state.mutex);
    state.ordinary_pools.erase(pool);
  }
  state.free_pool(pool);
}

void* AnswerForRegistry(Registry* registry, const char* name) {
  void* own = state.get_proc_address(registry, name);
  const std::string_view wanted = name;
  if (own == nullptr) return nullptr;
  if (wanted == kSetThreads) return Slot(SetThreadsAndAdopt);
  if (wanted == kNewPool) return Slot(NewPool);
  return wanted == kFreePool ? Slot(FreePool) : own;
}

template <typename Function>
void Assign(Function*& function, void* address) {
  function = reinterpret_cast<Function*>(address);
}

}  // namespace

void LearnBackends(const BackendHooks& hooks) {
  const Host& host = TheHost();
  const auto are_there = [](auto*... functions) { return ((functions != nullptr) && ...); };
  if (!are_there(host.graph_nodes, host.graph_overhead_custom, host.graph_clear,
                 host.graph_add_node, host.map_custom1, host.graph_compute_async, host.backend_guid,
                 host.set_threadpool, host.set_abort_callback, host.threadpool_params_init,
                 host.threadpool_params_match, host.is_numa)) {
    ThrowNotFound("the functions for graphs and pools");
  }
  Table recorders = TableOfRecorders();
  auto* probe = reinterpret_cast<Backend*>(recorders.data());
  auto* graph = reinterpret_cast<Graph*>(&state);
  state.compute_slot =
      SlotOf("a backend's function that computes a graph",
             Record([&] { host.graph_compute_async(probe, graph); }), {Word(probe), Word(graph)});
  state.free_slot = SlotOf("a backend's function that frees it",
                           Record([&] { host.backend_free(probe); }), {Word(probe)});
  LearnSettings();
  const Trial trial;
  Assign(state.compute, WordsOf(trial.backend())[state.compute_slot]);
  Assign(state.free, WordsOf(trial.backend())[state.free_slot]);
  state.hooks = hooks;
}

void Adopt(Backend* backend) {
  void** slots = WordsOf(backend);
  if (slots[state.compute_slot] != Slot(state.compute) ||
      slots[state.free_slot] != Slot(state.free))
    return;
  slots[state.compute_slot] = Slot(state.hooks.compute);
  slots[state.free_slot] = Slot(Free);
}

void AdoptBackends() {
  const Host& host = TheHost();
  void*& slot = FinderOf(host.cpu_registry);
  Assign(state.get_proc_address, slot);
  Assign(state.new_pool, state.get_proc_address(host.cpu_registry, kNewPool));
  Assign(state.free_pool, state.get_proc_address(host.cpu_registry, kFreePool));
  slot = Slot(AnswerForRegistry);
}

BackendSettings SettingsOf(Backend* backend) {
  return {.threads = Read<int>(backend, state.threads),
          .pool = Read<ThreadPool*>(backend, state.pool),
          .should_abort = Read<AbortCallback*>(backend, state.should_abort),
          .abort_data = Read<void*>(backend, state.abort_data),
          .wants_reference = state.wants_reference && Read<bool>(backend, *state.wants_reference)};
}

int ComputeByGgml(Backend* backend, Graph* graph) { return state.compute(backend, graph); }

std::optional<int> ThreadsOfOrdinary(const ThreadPool* pool) {
  if (pool == nullptr) return std::numeric_limits<int>::max();
  const std::scoped_lock lock(state.mutex);
  const auto found = state.ordinary_pools.find(pool);
  return found == state.ordinary_pools.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace innertile::ggml
