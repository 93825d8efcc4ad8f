// Where a call would have gone without the drop-in. One process may hold several BLAS libraries
// under the same names, even with integers of different widths, so each calling module has a route
// of its own for each name.
#ifndef INNERTILE_INTEGRATIONS_BLAS_ROUTE_H_
#define INNERTILE_INTEGRATIONS_BLAS_ROUTE_H_

#include <atomic>
#include <cstdint>

#include "lender.h"
#include "report.h"
#include "rival.h"

namespace innertile::blas {

struct Route {
  const void* first_caller = nullptr;
  std::atomic<uintptr_t> caller_bytes = 0;  // 0 once the caller or its BLAS has been unloaded
  void* function = nullptr;                 // the program's own, if it has one
  Rival rival = Rival::kNone;
  bool has_wide_integers = false;
  // A BLAS's calls to itself are parts of a call that has been counted.
  bool is_counted = true;
  Route* next = nullptr;
  Lender lender;

  [[nodiscard]] bool Covers(const void* caller) const {
    return reinterpret_cast<uintptr_t>(caller) - reinterpret_cast<uintptr_t>(first_caller) <
           caller_bytes.load(std::memory_order_relaxed);
  }
};

// A prefix and a suffix that each routine's name can have.
struct Family {
  const char* prefix;
  const char* suffix;
  bool has_wide_integers;  // always, and not only in some builds
  Handlers handlers;       // those that the linker found, which on Windows are none
};

Handlers HandlersOf(const Family& family);

// One exported name.
struct Name {
  const Family& family;
  const char* routine;  // without the family's prefix and suffix
  std::atomic<Route*> routes = nullptr;
  Name* next_in_use = nullptr;

  // The result is null until RouteFor() has met the caller's module.
  [[nodiscard]] const Route* KnownRouteFor(const void* caller) const {
    const Route* route = routes.load(std::memory_order_acquire);
    while (route != nullptr && !route->Covers(caller)) route = route->next;
    return route;
  }
  const Route& RouteFor(const void* caller);
};

// Where this thread counts the calls that it hands back. It is null until StartCounting().
[[gnu::tls_model("initial-exec")]] inline thread_local std::atomic<uint64_t>* handed_back = nullptr;
void StartCounting();

}  // namespace innertile::blas

#endif  // INNERTILE_INTEGRATIONS_BLAS_ROUTE_H_
