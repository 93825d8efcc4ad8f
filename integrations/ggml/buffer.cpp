#include "buffer.h"

#include <deque>
#include <map>

#include "pages.h"
#include "placement.h"

namespace innertile::ggml {
namespace {

constexpr size_t kAlignment = 64;

// A weight has the same offset in both homes.
struct Storage {
  explicit Storage(size_t bytes) : plain(bytes), packed(bytes) {
    if (!Commit(packed.bytes())) throw std::bad_alloc();
    PreferHugePages(packed);
  }

  Reservation plain;
  Reservation packed;
  std::deque<Weight> weights;
};

// Where a buffer keeps its context differs among releases, so its storage is looked up here.
struct Buffers {
  std::mutex mutex;
  std::map<Buffer*, std::unique_ptr<Storage>> storage;
};

// Never destroyed: programs free their models from static destructors.
Buffers& TheBuffers() {
  static auto* buffers = new Buffers;
  return *buffers;
}

BufferType buffer_type;

Storage& StorageOf(Buffer* buffer) {
  const std::scoped_lock lock(TheBuffers().mutex);
  return *TheBuffers().storage.at(buffer);
}

void Free(Buffer* buffer) {
  const std::scoped_lock lock(TheBuffers().mutex);
  TheBuffers().storage.erase(buffer);
}

void* Base(Buffer* buffer) { return StorageOf(buffer).plain.bytes().data(); }

int InitTensor(Buffer* buffer, Tensor* tensor) {
  if (tensor->viewed != nullptr) return 0;
  Storage& storage = StorageOf(buffer);
  const ptrdiff_t offset = static_cast<std::byte*>(tensor->data) - storage.plain.bytes().data();
  tensor->extra = &storage.weights.emplace_back(*tensor, storage.packed.bytes().data() + offset);
  return 0;
}

size_t InRoot(const Tensor* tensor, size_t offset) {
  return offset + (tensor->viewed == nullptr ? 0 : tensor->view_offset);
}

void Fill(Buffer* /*buffer*/, Tensor* tensor, uint8_t value, size_t offset, size_t size) {
  WeightOf(tensor)->Fill(InRoot(tensor, offset), size, value);
}

void Set(Buffer* /*buffer*/, Tensor* tensor, const std::byte* data, size_t offset, size_t size) {
  WeightOf(tensor)->Write(InRoot(tensor, offset), {data, size});
}

void Get(Buffer* /*buffer*/, const Tensor* tensor, std::byte* data, size_t offset, size_t size) {
  WeightOf(tensor)->Read(InRoot(tensor, offset), {data, size});
}

void Clear(Buffer* buffer, uint8_t value) {
  for (Weight& weight : StorageOf(buffer).weights) weight.Fill(0, weight.size(), value);
}

template <typename Function>
void* Slot(Function* function) {
  return reinterpret_cast<void*>(function);
}

Buffer* Allocate(BufferType* type, size_t bytes) {
  std::unique_ptr<Storage> storage;
  try {
    storage = std::make_unique<Storage>(bytes);
  } catch (const std::bad_alloc&) {
    Log(LogLevel::kWarning, "out of memory for " + std::to_string(bytes) +
                                " bytes of weights; set a lower INNERTILE_GGML_BUDGET");
    return nullptr;
  }
  BufferFunctions functions = {};
  functions.slots[kFreeSlot] = Slot(Free);
  functions.slots[kBaseSlot] = Slot(Base);
  functions.slots[kInitTensorSlot] = Slot(InitTensor);
  functions.slots[kFillSlot] = Slot(Fill);
  functions.slots[kSetSlot] = Slot(Set);
  functions.slots[kGetSlot] = Slot(Get);
  functions.slots[TheHost().release->clear_slot] = Slot(Clear);
  Buffer* buffer = TheHost().buffer_init(type, functions, nullptr, bytes);
  ReportPlacement();
  const std::scoped_lock lock(TheBuffers().mutex);
  TheBuffers().storage[buffer] = std::move(storage);
  return buffer;
}

const char* Name(BufferType* /*type*/) { return "CPU_INNERTILE"; }
size_t Alignment(BufferType* /*type*/) { return kAlignment; }
size_t AllocSize(BufferType* /*type*/, const Tensor* tensor) { return RoomFor(*tensor); }

}  // namespace

BufferType* MakeBufferType(BufferTypeHooks& hooks) {
  const Release& release = *TheHost().release;
  buffer_type.slots[kNameSlot] = Slot(Name);
  buffer_type.slots[kAllocateSlot] = Slot(Allocate);
  buffer_type.slots[release.alignment_slot] = Slot(Alignment);
  buffer_type.slots[release.alloc_size_slot] = Slot(AllocSize);
  buffer_type.slots[release.device_slot] = TheHost().cpu;
  SetHooks(buffer_type, release, hooks);
  return &buffer_type;
}

Weight* WeightOf(const Tensor* tensor) {
  if (tensor == nullptr) return nullptr;
  const Tensor& root = RootOf(*tensor);
  if (root.extra == nullptr || root.buffer == nullptr) return nullptr;
  if (TheHost().buffer_type(root.buffer) != &buffer_type) return nullptr;
  return static_cast<Weight*>(root.extra);
}

size_t BytesInBuffers() {
  const std::scoped_lock lock(TheBuffers().mutex);
  size_t bytes = 0;
  for (const auto& [buffer, storage] : TheBuffers().storage)
    bytes += storage->packed.bytes().size();
  return bytes;
}

}  // namespace innertile::ggml
