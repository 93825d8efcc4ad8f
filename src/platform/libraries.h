// The libraries that the host has loaded. Python opens each in a scope of its own and at any time,
// so no linker can find them. Nothing here loads one.
#ifndef INNERTILE_PLATFORM_LIBRARIES_H_
#define INNERTILE_PLATFORM_LIBRARIES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace innertile::os {

// Runs code that uses a Library, and passes on what it throws. Any lookup overwrites the dlerror()
// of its thread, so this uses another thread than the host's where it can.
void AskLoader(const std::function<void()>& lookups);
// This gives up with false where it could wait for ever: on a thread that a library's constructor,
// which holds the loader's lock, may be waiting for.
bool TryAskingLoader(const std::function<void()>& lookups);
bool IsAskingLoader();

// A loaded library and those that it links. No lookup finds the module that this is linked into.
class Library {
 public:
  // This is the library that holds the address. If that is the program itself, it finds nothing.
  explicit Library(const void* address);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // The result is null if there is no such name.
  [[nodiscard]] void* Find(const char* name) const;
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(Find(name));
  }

  // This looks in the global scope too, if the library has no such name.
  [[nodiscard]] void* FindHereOrGlobally(const char* name) const;

  // The library stays until the process ends, so that its functions can be called at any time.
  void Keep() { is_kept_ = true; }

 private:
  void* handle_ = nullptr;
  bool is_kept_ = false;
};

// What the program's references to a name would bind to if this module were not loaded.
void* FindInGlobalScope(const char* name);
// This looks in every library, in whatever scope, and gives each definition once.
std::vector<void*> FindInAllLibraries(const char* name);
// Whether the program's references to a name bind to this module.
bool IsDivertedHere(const char* name);

struct LoadedCode {
  std::string path;  // with any links followed
  const char* address;
  size_t bytes;

  [[nodiscard]] std::string_view File() const {
    return std::string_view(path).substr(path.rfind('/') + 1);
  }
};

// Each library has an entry, in whatever scope it is.
std::vector<LoadedCode> LoadedLibraries(const std::string& process = "self");
// Whether the name of a loaded library starts so.
bool IsLoaded(std::string_view file);
// This changes when a library is loaded, and takes some 10 microseconds to read.
int64_t BytesOfLoadedCode();

// A program or library in memory. Its base is null if there is none.
struct Module {
  const void* base = nullptr;
  std::string_view path;
};
Module ModuleAt(const void* address);

inline bool AreInOneModule(const void* first, const void* second) {
  return ModuleAt(first).base == ModuleAt(second).base;
}

}  // namespace innertile::os

#endif  // INNERTILE_PLATFORM_LIBRARIES_H_
