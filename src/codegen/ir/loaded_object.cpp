#include "codegen/ir/loaded_object.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>
#include <llvm/Object/ObjectFile.h>

#include <stdexcept>

namespace innertile {
namespace {

class Memory final : public llvm::SectionMemoryManager {
 public:
  // All sections share one mapping, since code reaches its constants by 32-bit offsets.
  Memory() : SectionMemoryManager(nullptr, true) {}

  // Nothing unwinds through a kernel, and registered frames would slow every other exception.
  void registerEHFrames(uint8_t* /*frames*/, uint64_t /*address*/, size_t /*bytes*/) override {}
  void deregisterEHFrames() override {}

  // A ukernel may call the C library.
  uint64_t getSymbolAddress(const std::string& name) override {
    return reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name.c_str()));
  }
};

}  // namespace

std::shared_ptr<const void> LoadObject(const std::string& object, const std::string& symbol) {
  auto file = llvm::object::ObjectFile::createObjectFile(llvm::MemoryBufferRef(object, symbol));
  if (!file) throw std::runtime_error(llvm::toString(file.takeError()));
  const auto memory = std::make_shared<Memory>();
  llvm::RuntimeDyld linker(*memory, *memory);
  linker.loadObject(**file);
  if (!linker.hasError()) linker.resolveRelocations();
  std::string error = linker.hasError() ? linker.getErrorString().str() : "";
  if (!error.empty() || memory->finalizeMemory(&error)) {
    throw std::runtime_error("cannot load the compiled code: " + error);
  }
  return {memory, linker.getSymbolLocalAddress(symbol)};
}

}  // namespace innertile
