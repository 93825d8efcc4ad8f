#include "platform/libraries.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "platform/windows/win32.h"

// This needs windows.h before it.
#include <psapi.h>

namespace innertile::os {
namespace {

HMODULE ModuleHolding(const void* address, DWORD flags) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, static_cast<LPCWSTR>(address),
                     &module);
  return module;
}

HMODULE BaseOf(const void* address) {
  return ModuleHolding(address, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
}

// They come in the order of their loading.
std::vector<HMODULE> AllModules() {
  std::vector<HMODULE> modules;
  for (DWORD bytes = 256 * sizeof(HMODULE); modules.size() * sizeof(HMODULE) != bytes;) {
    modules.resize(bytes / sizeof(HMODULE));
    if (EnumProcessModules(GetCurrentProcess(), modules.data(), bytes, &bytes) == 0) return {};
  }
  return modules;
}

std::string PathOf(HMODULE module) {
  std::wstring path(UNICODE_STRING_MAX_CHARS, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), static_cast<DWORD>(path.size())));
  std::ranges::replace(path, L'\\', L'/');
  return ToUtf8(path);
}

void* Export(HMODULE module, const char* name) {
  if (module == nullptr || module == BaseOf(reinterpret_cast<const void*>(&Export))) return nullptr;
  return reinterpret_cast<void*>(GetProcAddress(module, name));
}

// Libraries may share a name, so each is known by a function that the loader has bound in it.
std::vector<HMODULE> ImportsOf(HMODULE module) {
  const auto* base = reinterpret_cast<const std::byte*>(module);
  const DWORD table = HeadersOf(module).DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
  std::vector<HMODULE> imports;
  for (const auto* entry = reinterpret_cast<const IMAGE_IMPORT_DESCRIPTOR*>(base + table);
       table != 0 && entry->FirstThunk != 0; ++entry) {
    const void* function = *reinterpret_cast<const void* const*>(base + entry->FirstThunk);
    if (HMODULE import = function == nullptr ? nullptr : BaseOf(function))
      imports.push_back(import);
  }
  return imports;
}

}  // namespace

// Windows' lookups leave nothing behind but the last error, and its loader's lock is reentrant.
void AskLoader(const std::function<void()>& lookups) {
  const DWORD error = GetLastError();
  lookups();
  SetLastError(error);
}

Library::Library(const void* address) : handle_(ModuleHolding(address, 0)) {}

Library::~Library() {
  if (handle_ != nullptr && !is_kept_) FreeLibrary(static_cast<HMODULE>(handle_));
}

void* Library::Find(const char* name) const {
  if (handle_ == nullptr) return nullptr;
  std::vector<HMODULE> linked = {static_cast<HMODULE>(handle_)};
  for (size_t next = 0; next < linked.size(); ++next) {
    if (void* found = Export(linked[next], name)) return found;
    for (HMODULE import : ImportsOf(linked[next])) {
      if (std::ranges::count(linked, import) == 0) linked.push_back(import);
    }
  }
  return nullptr;
}

// Windows has no scopes, so this looks in every library.
void* Library::FindHereOrGlobally(const char* name) const {
  if (void* own = Find(name)) return own;
  const std::vector<void*> all = FindInAllLibraries(name);
  return all.empty() ? nullptr : all.front();
}

std::vector<void*> FindInAllLibraries(const char* name) {
  std::vector<void*> all;
  for (HMODULE module : AllModules()) {
    void* found = Export(module, name);
    if (found != nullptr && std::ranges::count(all, found) == 0) all.push_back(found);
  }
  return all;
}

Module ModuleAt(const void* address) {
  HMODULE module = BaseOf(address);
  if (module == nullptr) return {};
  // The paths are never freed, since callers keep views of them.
  static std::mutex mutex;
  static auto* paths = new std::set<std::string>;
  const std::string path = PathOf(module);
  const std::scoped_lock lock(mutex);
  return {module, *paths->insert(path).first};
}

}  // namespace innertile::os
