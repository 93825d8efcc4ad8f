// The way in on Windows, where ggml loads the plug-in by LoadLibrary. That call would not look for
// innertile.dll beside the plug-in, so the link to it is delayed, and is made here.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "common/tally.h"
#include "ggml/plugin.h"
#include "platform/windows/win32.h"

// This needs windows.h before it.
#include <delayimp.h>

namespace innertile::ggml {
namespace {

constexpr const char* kLibrary = "innertile.dll";

const char* lacked_function = nullptr;

// A null result would have the linker's helper raise an exception that ends the program.
FARPROC WINAPI NoteLackedFunction(unsigned /*event*/, DelayLoadInfo* link) {
  lacked_function = link->dlp.szProcName;
  return []() -> INT_PTR { std::abort(); };
}

std::string PathBesidePlugin() {
  const std::string_view plugin = os::ModuleAt(kLibrary).path;
  std::string path = std::string(plugin.substr(0, plugin.rfind('/') + 1)) + kLibrary;
  std::ranges::replace(path, '/', '\\');
  return path;
}

// This reads the variable as ggml would have read its own.
void LoadDisplacedBackend(const void* caller) {
  static thread_local bool is_loading = false;  // that backend may be this one under another name
  const char* path = std::getenv(kDisplacedBackendVariable);
  Registry* (*load)(const char*) = nullptr;
  Library(caller).BindOptional(load, "ggml_backend_load");
  if (path == nullptr || load == nullptr || std::exchange(is_loading, true)) return;
  load(path);
  is_loading = false;
}

}  // namespace

void RequireInnertile() {
  // A copy that the program has loaded already is shared, and so is its pool.
  const std::string path = PathBesidePlugin();
  if (GetModuleHandleA(kLibrary) == nullptr && LoadLibraryW(os::ToUtf16(path).c_str()) == nullptr) {
    throw std::runtime_error("cannot load " + path + ", which must lie beside the plug-in");
  }
  __pfnDliFailureHook2 = NoteLackedFunction;
  __HrLoadAllImportsForDll(kLibrary);
  if (lacked_function != nullptr) {
    throw std::runtime_error(std::string(kLibrary) + " is of another release, and has no " +
                             lacked_function);
  }
}

}  // namespace innertile::ggml

// NOLINTBEGIN(readability-identifier-naming): ggml names these.

// ggml asks this first. After a 0 it goes on without the plug-in, whatever its release.
extern "C" __declspec(dllexport) int ggml_backend_score() {
  const void* caller = __builtin_return_address(0);
  innertile::ggml::LoadDisplacedBackend(caller);
  return innertile::ggml::LoadAsBackend(caller) == nullptr ? 0 : 1;
}

extern "C" __declspec(dllexport) void* ggml_backend_init() {
  return innertile::ggml::LoadAsBackend(__builtin_return_address(0));
}

// NOLINTEND(readability-identifier-naming)
