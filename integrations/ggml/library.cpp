#include "library.h"

#include <dlfcn.h>

namespace innertile::ggml {
namespace {

bool IsInPlugin(const void* address) {
  static const char kInPlugin = 0;
  Dl_info theirs;
  Dl_info ours;
  return dladdr(address, &theirs) != 0 && dladdr(&kInPlugin, &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

}  // namespace

Library::Library(const void* address) {
  Dl_info info;
  if (dladdr(address, &info) != 0) handle_ = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

void* Library::Find(const char* name) const {
  for (void* scope : {handle_, RTLD_DEFAULT, RTLD_NEXT}) {
    void* symbol = dlsym(scope, name);
    if (symbol != nullptr && !IsInPlugin(symbol)) return symbol;
  }
  return nullptr;
}

}  // namespace innertile::ggml
