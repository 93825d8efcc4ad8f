#include "route.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/tally.h"
#include "innertile/innertile.h"
#include "platform/libraries.h"
#include "platform/os.h"
#include "platform/settings.h"

namespace innertile::blas {
namespace {

std::atomic<Name*> names_in_use = nullptr;

template <typename Node>
void PutFirst(std::atomic<Node*>& list, Node* node, Node*& next) {
  next = list.load();
  while (!list.compare_exchange_weak(next, node)) {
  }
}

std::string Spelled(const Family& family, const std::string& routine) {
  return family.prefix + routine + family.suffix;
}

// Asks a BLAS for the largest of three numbers, with a count that is 3 in its low half and negative
// as a whole, which is libblastrampoline's test. Empty if the library cannot be asked.
template <typename Find>
std::optional<bool> HasWideIntegers(const Family& family, const Find& find) {
  if (family.has_wide_integers) return true;
  constexpr auto kCount = static_cast<int64_t>(0xffffffff00000003);
  constexpr int64_t kStep = 1;
  constexpr std::array<float, 3> kNumbers = {1, 1, 2};
  using Fortran = int32_t(const int64_t*, const float*, const int64_t*);
  using C = int32_t(int64_t, const float*, int64_t);
  if (void* fortran = find(Spelled(family, "isamax_"))) {
    return reinterpret_cast<Fortran*>(fortran)(&kCount, kNumbers.data(), &kStep) != 3;
  }
  if (void* c = find(Spelled(family, "cblas_isamax"))) {
    return reinterpret_cast<C*>(c)(kCount, kNumbers.data(), kStep) != 2;
  }
  return std::nullopt;
}

std::optional<bool> HasWideIntegers(const Family& family, void* function) {
  const os::Library blas(function);
  return HasWideIntegers(family, [&](const std::string& name) { return blas.Find(name.c_str()); });
}

// Netlib's library has no mark but its helpers, which others copy along with marks of their own.
bool IsReference(const os::Library& blas) {
  constexpr std::array kTunedMarks = {"openblas_get_config", "openblas_get_config64_",
                                      "MKL_Get_Max_Threads", "bli_info_get_version_str",
                                      "flexiblas_avail",     "lbt_forward",
                                      "armplversion",        "ATL_buildinfo"};
  const auto has = [&](const char* name) { return blas.Find(name) != nullptr; };
  return has("dcabs1_") && std::ranges::none_of(kTunedMarks, has);
}

// OpenBLAS 0.3.34 crashes on a batch of small products, on a Zen 3 at least.
bool IsOpenBlasBatch(const Name& name, const os::Library& blas) {
  return std::string_view(name.routine).find("_batch") != std::string_view::npos &&
         blas.Find((std::string("openblas_get_config") + name.family.suffix).c_str()) != nullptr;
}

// Julia's libblastrampoline only forwards, and may have been told to forward to the drop-in.
bool LeadsBackHere(const Family& family, void* function) {
  return family.has_wide_integers &&
         os::ModuleAt(function).path.find("libblastrampoline") != std::string_view::npos;
}

void* FindOwnFunction(const Family& family, const char* symbol, const os::Library& caller) {
  void* global = os::FindInGlobalScope(symbol);
  void* linked = caller.Find(symbol);
  // The global scope comes first, unless its BLAS was loaded after the caller was bound. That shows
  // only where it matters: a caller cannot work with a BLAS of another width than its own.
  if (global != nullptr && linked != nullptr && global != linked &&
      HasWideIntegers(family, global) != HasWideIntegers(family, linked)) {
    return linked;
  }
  void* found = global != nullptr ? global : linked;
  if (found != nullptr && !LeadsBackHere(family, found)) return found;
  // Whoever opens the drop-in by hand means no library of unknown width.
  if (!family.has_wide_integers && !os::IsDivertedHere(symbol)) return nullptr;
  // After a tail call, as from SciPy's wrappers, the seeming caller may link no BLAS.
  std::vector<void*> all = os::FindInAllLibraries(symbol);
  std::erase_if(all, [&](void* each) { return LeadsBackHere(family, each); });
  if (all.empty()) return found;
  // If they differ in width, Innertile computes. It then reads the low half of each integer.
  const auto differs = [&](void* other) {
    return other != all[0] && HasWideIntegers(family, other) != HasWideIntegers(family, all[0]);
  };
  return std::ranges::any_of(all, differs) ? nullptr : all[0];
}

// A LAPACK's products are short steps between routines that only its BLAS has, and are tuned along
// with them. PyTorch's library holds a LAPACK, but its own products have no part in that.
bool IsLapack(const Family& family, const os::Library& library, const void* caller) {
  const void* factorization = library.Find(Spelled(family, "dgetrf_").c_str());
  return factorization != nullptr && os::AreInOneModule(factorization, caller) &&
         os::ModuleAt(caller).path.find("libtorch") == std::string_view::npos;
}

void Cover(const char* caller, Route& route) {
  // Code that was generated at run time lies in no library.
  constexpr uintptr_t kPage = 4096;
  route.first_caller = caller - reinterpret_cast<uintptr_t>(caller) % kPage;
  route.caller_bytes = kPage;
  for (const auto& [path, address, bytes] : os::LoadedLibraries()) {
    if (caller < address || caller >= address + bytes) continue;
    route.first_caller = address;
    route.caller_bytes = bytes;
  }
}

void Survey(const Name& name, const void* caller, Route& route) {
  const Family& family = name.family;
  const os::Library library(caller);
  Cover(static_cast<const char*>(caller), route);
  route.function = FindOwnFunction(family, Spelled(family, name.routine).c_str(), library);
  if (route.function == nullptr) {
    // The program lacks this routine, but passes the integers of the BLAS that it has.
    const auto find = [&](const std::string& probe) {
      return library.FindHereOrGlobally(probe.c_str());
    };
    route.has_wide_integers = HasWideIntegers(family, find).value_or(false);
    return;
  }
  const std::optional<bool> is_wide = HasWideIntegers(family, route.function);
  route.has_wide_integers = is_wide.value_or(false);
  route.is_counted = !os::AreInOneModule(caller, route.function) || !IsReference(library);
  const os::Library blas(route.function);
  route.lender = LenderOf(blas, family.prefix, family.suffix);
  if (!is_wide) {
    route.rival = Rival::kTakesAll;
  } else if (!SwitchIn("INNERTILE_BLAS_HAND_BACK").value_or(true) || IsOpenBlasBatch(name, blas)) {
    route.rival = Rival::kNone;
  } else if (IsReference(blas)) {
    route.rival = Rival::kReference;
  } else {
    route.rival = IsLapack(family, library, caller) ? Rival::kTakesAll : Rival::kTuned;
  }
}

// Another library may be loaded at the same address, and link another BLAS.
void ForgetUnloadedModules() {
  const auto is_gone = [](const void* address) { return os::ModuleAt(address).base == nullptr; };
  for (Name* name = names_in_use; name != nullptr; name = name->next_in_use) {
    for (Route* route = name->routes; route != nullptr; route = route->next) {
      if (route->caller_bytes == 0) continue;
      if (is_gone(route->first_caller) ||
          (route->function != nullptr && is_gone(route->function))) {
        route->caller_bytes = 0;
      }
    }
  }
}

// A child would otherwise share its parent's count.
[[gnu::constructor]] void CountAfreshAfterFork() {
  os::InChildAfterFork([] { handed_back = nullptr; });
}

}  // namespace

Handlers HandlersOf(const Family& family) { return family.handlers; }

const Route& Name::RouteFor(const void* caller) {
  if (const Route* known = KnownRouteFor(caller)) return *known;
  try {
    auto route = std::make_unique<Route>();
    if (os::TryAskingLoader([&] { Survey(*this, caller, *route); })) {
      PutFirst(routes, route.get(), route->next);
      if (route->next == nullptr) PutFirst(names_in_use, this, next_in_use);
      return *route.release();
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): plain loops need no memory
  }
  // Innertile computes this call, and the next one tries again.
  static constinit Route alone;
  static constinit Route wide_and_alone = {.has_wide_integers = true};
  return family.has_wide_integers ? wide_and_alone : alone;
}

void StartCounting() {
  static thread_local std::atomic<uint64_t> unread;
  Tally* tally = TheTally();
  handed_back =
      tally == nullptr
          ? &unread
          : &tally->handed_back[tally->counting_threads++ % tally->handed_back.size()].count;
}

}  // namespace innertile::blas

extern "C" INNERTILE_API int dlclose(void* handle) noexcept {
  const int status = reinterpret_cast<int (*)(void*)>(dlsym(RTLD_NEXT, "dlclose"))(handle);
  // The drop-in's own lookups close handles too, which unloads nothing.
  if (!innertile::os::IsAskingLoader()) innertile::blas::ForgetUnloadedModules();
  return status;
}
