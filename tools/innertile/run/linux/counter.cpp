// libinnertile_run.so, which `innertile run` preloads to count the calls of innertile_matmul(), and
// to see what else a process uses. Outside that command, nothing pays for being counted.
#include <dlfcn.h>
#include <unistd.h>

#include "common/tally.h"
#include "innertile/innertile.h"
#include "platform/os.h"

namespace innertile {
namespace {

using Matmul = decltype(innertile_matmul);

// Another library's constructor may multiply before this one's has run.
Matmul* Original() {
  static auto* const kOriginal = reinterpret_cast<Matmul*>(dlsym(RTLD_NEXT, "innertile_matmul"));
  return kOriginal;
}

[[gnu::constructor]] void CountProcess() {
  const os::ErrnoKeeper keeper;
  Original();  // a later lookup would overwrite the program's dlerror()
  Tally* tally = TheTally();
  if (tally == nullptr) return;
  Tally::Text path = {};
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) > 0) tally->See(path.data());
  tally->latest_programs[tally->processes++ % tally->latest_programs.size()] = path;
}

[[gnu::destructor]] void TellOfLibraries() {
  if (Tally* tally = TheTally()) tally->SeeLibrariesOf("self");
}

}  // namespace
}  // namespace innertile

extern "C" innertile_status innertile_matmul(const innertile_problem* problem) {
  const auto start = std::chrono::steady_clock::now();
  const innertile_status status = innertile::Original()(problem);
  innertile::Tally* tally = innertile::TheTally();
  if (tally != nullptr && status == INNERTILE_OK) {
    tally->matmuls.Add(std::chrono::steady_clock::now() - start);
  }
  return status;
}
