#include "ggml/abi/library.h"

namespace innertile::ggml {

Library::Library(const void* address) {
  os::AskLoader([&] { library_.emplace(address).Keep(); });
}

void* Library::Find(const char* name) const {
  void* symbol = nullptr;
  os::AskLoader([&] { symbol = library_->FindHereOrGlobally(name); });
  return symbol;
}

void* Library::FindOriginal(const char* name) const {
  void* symbol = Find(name);
  if (symbol != nullptr) return symbol;
  std::vector<void*> all;
  os::AskLoader([&] { all = os::FindInAllLibraries(name); });
  return all.empty() ? nullptr : all.front();
}

}  // namespace innertile::ggml
