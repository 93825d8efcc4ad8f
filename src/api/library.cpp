// This file is built twice: beside the real kernels, and beside those with portable models.
#include "api/library.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <string>

#include "api/error.h"
#include "platform/os.h"
#include "platform/settings.h"
#include "runtime/self_check.h"

// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming): the build emits it.
extern "C" const innertile::CatalogueEntry innertile_catalogue[];

namespace innertile {
namespace {

std::atomic<Library*> the_library = nullptr;
std::mutex creating;

// A child that was forked during another thread's first call would wait for that thread for ever.
[[gnu::constructor]] void FinishCreatingBeforeFork() {
  os::AroundFork([] { creating.lock(); }, [] { creating.unlock(); });
}

void WarnOfABadThreadCount(int threads) {
  const std::string word = WordIn("INNERTILE_THREADS");
  if (word.find_first_not_of("+0123456789") == std::string::npos) return;
  Reporter::PrintLine("INNERTILE_THREADS=" + Quoted(word) + " is no number of threads; using " +
                      std::to_string(threads));
}

[[gnu::cold]] const Host& SettleAmx(const Library& library) {
  const std::scoped_lock lock(creating);
  if (const Host* host = library.host_with_amx.load()) return *host;
  auto host = std::make_unique<Host>(library.host);
  if (!INNERTILE_RUNS_EVERYTHING) {
    host->AskForAmx();
    DropFaultyMatrixUnits(library.kernels, *host);
  }
  library.host_with_amx = host.get();
  return *host.release();
}

[[gnu::cold]] Library& CreateLibrary() {
  const std::scoped_lock lock(creating);
  if (Library* library = the_library.load()) return *library;
  auto* library = new Library{.host = DetectHost(INNERTILE_RUNS_EVERYTHING),
                              .kernels = KernelTable(innertile_catalogue)};
  library->threads = library->host.default_threads;
  the_library = library;
  WarnOfABadThreadCount(library->host.default_threads);
  return *library;
}

}  // namespace

Library& TheLibrary() {
  Library* library = the_library.load(std::memory_order_acquire);
  return library != nullptr ? *library : CreateLibrary();
}

const Host& Library::HostWithAmx() const {
  const Host* settled = host_with_amx.load(std::memory_order_acquire);
  return settled != nullptr ? *settled : SettleAmx(*this);
}

const Target& Library::CheckedTarget(bool may_use_amx) const {
  if (!host.error.empty()) Fail(INNERTILE_UNSUPPORTED, host.error);
  return (may_use_amx ? HostWithAmx() : host).target;
}

int Library::ThreadCount(int32_t asked) const {
  Require(asked >= 0, "threads is ", asked, "; it must not be negative");
  return asked == 0 ? threads.load(std::memory_order_relaxed) : std::min(asked, kMostThreads);
}

}  // namespace innertile

using innertile::Guarded;
using innertile::TheLibrary;

const char* innertile_version(void) { return INNERTILE_VERSION; }

const char* innertile_target(void) {
  const char* name = nullptr;
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  Guarded([&] { name = TheLibrary().CheckedTarget().name.data(); });
  return name;
}

int32_t innertile_target_has(const char* feature) {
  bool has = false;
  Guarded([&] {
    has = feature != nullptr && innertile::HasNamed(TheLibrary().CheckedTarget().features, feature);
  });
  return has ? 1 : 0;
}

int32_t innertile_num_threads(void) {
  int32_t threads = 1;
  Guarded([&] { threads = TheLibrary().ThreadCount(0); });
  return threads;
}

innertile_status innertile_set_num_threads(int32_t threads) {
  return Guarded([&] {
    innertile::Library& library = TheLibrary();
    library.threads = threads == 0 ? library.host.default_threads : library.ThreadCount(threads);
  });
}
