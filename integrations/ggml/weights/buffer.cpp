#include "ggml/weights/buffer.h"

#include <atomic>
#include <map>

#include "ggml/abi/probe.h"
#include "ggml/notice.h"
#include "ggml/service.h"
#include "ggml/weights/budget.h"
#include "ggml/weights/copies.h"
#include "ggml/weights/pages.h"
#include "ggml/weights/placement.h"
#include "platform/process_limits.h"

namespace innertile::ggml {
namespace {

constexpr size_t kAlignment = 64;

// A weight has the same offset in both homes.
struct Storage {
  explicit Storage(size_t bytes) : plain(bytes), packed(bytes) {
    if (!Commit(packed.bytes())) throw std::bad_alloc();
    PreferHugePages(packed);
    bytes_granted += std::ssize(packed.bytes());
  }
  ~Storage() { bytes_granted -= std::ssize(packed.bytes()); }

  Reservation plain;
  Reservation packed;
  std::map<const std::byte*, Weight> weights;  // by the address that ggml knows
  std::optional<int64_t> locked_before_load;
  std::atomic<bool> has_multiplied = false;
};

// A buffer's words begin with its functions, which end where its type is.
struct BufferLayout {
  size_t type;
  size_t context;
  Table functions;
};

// ggml reads the slots that it knows, and takes null for a default.
Table type_slots;
BufferLayout layout;

BufferType* AsType(Table& table) { return reinterpret_cast<BufferType*>(table.data()); }

Storage& StorageOf(Buffer* buffer) {
  return *static_cast<Storage*>(WordsOf(buffer)[layout.context]);
}

void Free(Buffer* buffer) { delete &StorageOf(buffer); }

void* Base(Buffer* buffer) { return StorageOf(buffer).plain.bytes().data(); }

int InitTensor(Buffer* buffer, Tensor* tensor) {
  if (&tensor->root() != tensor) return 0;
  Storage& storage = StorageOf(buffer);
  const ptrdiff_t offset = tensor->data() - storage.plain.bytes().data();
  storage.weights.erase(tensor->data());
  storage.weights.try_emplace(tensor->data(), *tensor, storage.packed.bytes().data() + offset);
  return 0;
}

size_t InRoot(const Tensor* tensor, size_t offset) {
  return offset + (tensor->data() - tensor->root().data());
}

void Fill(Buffer* /*buffer*/, Tensor* tensor, uint8_t value, size_t offset, size_t size) {
  WeightOf(*tensor)->Fill(InRoot(tensor, offset), size, value);
}

void Set(Buffer* /*buffer*/, Tensor* tensor, const std::byte* data, size_t offset, size_t size) {
  WeightOf(*tensor)->Write(InRoot(tensor, offset), {data, size});
}

void Get(Buffer* /*buffer*/, const Tensor* tensor, std::byte* data, size_t offset, size_t size) {
  WeightOf(*tensor)->Read(InRoot(tensor, offset), {data, size});
}

void Clear(Buffer* buffer, uint8_t value) {
  for (auto& [address, weight] : StorageOf(buffer).weights) weight.Fill(0, weight.size(), value);
}

// The result is null where ggml's own buffer would cost the host less.
Storage* TryToStore(size_t bytes) {
  // Two homes take twice the addresses.
  if (HasAddressLimit()) return nullptr;
  MakeRoomFor(static_cast<int64_t>(bytes));
  try {
    return new Storage(bytes);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

// No public function makes a buffer of a new type, so one of the CPU's is made over.
Buffer* Allocate(BufferType* type, size_t bytes) {
  ReportPlacement();
  Storage* storage = TryToStore(bytes);
  if (storage == nullptr) {
    if (!TheService().is_checking) NoticeInPlace(static_cast<int64_t>(bytes));
    return TheHost().buft_alloc_buffer(TheHost().dev_buffer_type(TheHost().cpu), bytes);
  }
  storage->locked_before_load = LockedBeforeLoad();
  Buffer* buffer = TheHost().cpu_buffer_from_ptr(storage->plain.bytes().data(), bytes);
  std::copy_n(layout.functions.begin(), layout.type, WordsOf(buffer));
  WordsOf(buffer)[layout.type] = type;
  WordsOf(buffer)[layout.context] = storage;
  return buffer;
}

const char* Name(BufferType* /*type*/) { return "CPU_INNERTILE"; }
size_t Alignment(BufferType* /*type*/) { return kAlignment; }
size_t AllocSize(BufferType* /*type*/, const Tensor* tensor) { return RoomFor(*tensor); }

size_t WordHolding(const std::string& what, Buffer* buffer, const void* value) {
  for (size_t word = 0; word < kSlots; ++word) {
    if (WordsOf(buffer)[word] == value) return word;
  }
  ThrowNotFound(what);
}

void LearnTypeFunctions(const Tensor* tensor) {
  const Host& host = TheHost();
  Table recorders = TableOfRecorders();
  BufferType* type = AsType(recorders);
  const size_t bytes = host.nbytes(tensor);
  type_slots[SlotOf("a buffer type's allocator",
                    Record([&] { host.buft_alloc_buffer(type, bytes); }), {Word(type), bytes})] =
      Slot(Allocate);
  type_slots[SlotOf("a buffer type's alignment",
                    Record([&] { host.buft_get_alignment(type); }, kAlignment), {Word(type)})] =
      Slot(Alignment);
  type_slots[SlotOf("a buffer type's size of a tensor",
                    Record([&] { host.buft_get_alloc_size(type, tensor); }, bytes),
                    {Word(type), Word(tensor)})] = Slot(AllocSize);
}

void LearnBufferFunctions(Trial& trial, Tensor* tensor) {
  const Host& host = TheHost();
  const size_t bytes = host.nbytes(tensor);
  std::byte* memory = trial.AlignedBytes(bytes);
  std::unique_ptr<Buffer, decltype(host.buffer_free)> owner(host.cpu_buffer_from_ptr(memory, bytes),
                                                            host.buffer_free);
  Buffer* buffer = owner.get();
  host.tensor_alloc(buffer, tensor, memory);
  layout.type = WordHolding("a buffer's type", buffer, host.buffer_get_type(buffer));
  layout.context = WordHolding("a buffer's context", buffer, memory);
  if (layout.context < layout.type) ThrowNotFound("a buffer's functions");
  std::copy_n(TableOfRecorders().begin(), layout.type, WordsOf(buffer));

  const auto learn = [](const char* what, auto* function, Arguments arguments,
                        const std::function<void()>& action, uintptr_t result = 0) {
    const std::string name = std::string("a buffer's function to ") + what;
    layout.functions[SlotOf(name, Record(action, result), arguments)] = Slot(function);
  };
  constexpr uintptr_t kOffset = 4;
  constexpr uintptr_t kSize = 8;
  std::array<std::byte, kSize> data = {};
  const uintptr_t self = Word(buffer);
  const Arguments copy = {self, Word(tensor), Word(data.data()), kOffset, kSize};
  learn("give its base", Base, {self}, [&] { host.buffer_get_base(buffer); }, Word(memory));
  learn("place a tensor", InitTensor, {self, Word(tensor)},
        [&] { host.buffer_init_tensor(buffer, tensor); });
  learn("write", Set, copy, [&] { host.tensor_set(tensor, data.data(), kOffset, kSize); });
  learn("read", Get, copy, [&] { host.tensor_get(tensor, data.data(), kOffset, kSize); });
  learn("fill", Fill, {self, Word(tensor), std::nullopt, kOffset, kSize},
        [&] { host.tensor_memset(tensor, 0, kOffset, kSize); });
  learn("clear", Clear, {self}, [&] { host.buffer_clear(buffer, 0); });
  learn("free it", Free, {self}, [&] { owner.reset(); });
}

}  // namespace

BufferType* OwnBufferType() {
  static BufferType* const kNamed = [] {
    Table recorders = TableOfRecorders();
    const auto calls = Record([&] { TheHost().buft_name(AsType(recorders)); });
    type_slots[SlotOf("a buffer type's name", calls, {Word(&recorders)})] = Slot(Name);
    return AsType(type_slots);
  }();
  return kNamed;
}

void LearnBuffers() {
  Trial trial;
  Tensor* tensor = trial.WithoutData(kF32, {64, 1, 1, 1});
  LearnBufferFunctions(trial, tensor);
  LearnTypeFunctions(tensor);
}

Weight* WeightOf(const Tensor& tensor) {
  const Tensor& root = tensor.root();
  if (root.buffer() == nullptr || root.data() == nullptr) return nullptr;
  if (TheHost().buffer_get_type(root.buffer()) != AsType(type_slots)) return nullptr;
  auto& weights = StorageOf(root.buffer()).weights;
  const auto found = weights.find(root.data());
  return found == weights.end() ? nullptr : &found->second;
}

void LockLikeItsModel(const Tensor& weight) {
  Storage& storage = StorageOf(weight.root().buffer());
  if (storage.has_multiplied || storage.has_multiplied.exchange(true)) return;
  if (!HostHasLockedSince(storage.locked_before_load)) return;
  for (auto& [address, each] : storage.weights) {
    if (!each.Lock()) return NoticeNotLocked();
  }
}

bool Watch(Buffer* buffer, int (*on_tensor)(Buffer*, Tensor*), void (*on_end)(Buffer*)) {
  void*& places = WordsOf(buffer)[SlotHolding(layout.functions, Slot(InitTensor))];
  void*& frees = WordsOf(buffer)[SlotHolding(layout.functions, Slot(Free))];
  if (places != nullptr || frees != nullptr) return false;
  places = Slot(on_tensor);
  frees = Slot(on_end);
  return true;
}

void*& AllocatorOf(BufferType* type) {
  return WordsOf(type)[SlotHolding(type_slots, Slot(Allocate))];
}

}  // namespace innertile::ggml
