#include "common/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "platform/libraries.h"
#include "platform/os.h"

namespace innertile {
namespace {

// The path is of a process that may be gone, and another may have its number. Even to open and
// close one of the host's own files would drop its locks.
bool LeadsToTally(const char* path) {
  std::array<char, 64> target = {};
  struct stat status = {};
  return readlink(path, target.data(), target.size() - 1) > 0 &&
         std::string_view(target.data()).find(Tally::kFileName) != std::string_view::npos &&
         stat(path, &status) == 0 && status.st_size == sizeof(Tally);
}

Tally* MapTally() {
  const os::ErrnoKeeper keeper;
  const char* path = secure_getenv(Tally::kVariable);
  const int file = path != nullptr && LeadsToTally(path) ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return nullptr;
  void* mapped = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return mapped == MAP_FAILED ? nullptr : static_cast<Tally*>(mapped);
}

// A program may later clear its environment, give up its rights or forbid opening files.
[[gnu::constructor]] void MapTallyAtLoad() { TheTally(); }

}  // namespace

void Tally::SeeLibrariesOf(const std::string& process) noexcept {
  try {
    for (const os::LoadedCode& code : os::LoadedLibraries(process)) See(code.path);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the summary only says less
  }
}

Tally* TheTally() {
  static Tally* const kTally = MapTally();
  return kTally;
}

}  // namespace innertile
