#include "innertile/run/preload.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stdexcept>

#include "innertile/innertile.h"
#include "platform/libraries.h"
#include "platform/os.h"

namespace innertile::tools {

constexpr std::string_view kPluginFile = "libggml-innertile.so";
constexpr std::string_view kBlasFile = "libinnertile_blas.so";
constexpr std::string_view kWhatRunServes = "llama.cpp, or a program that calls BLAS,";

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCounterFile = "libinnertile_run.so";

// LD_PRELOAD is split at spaces and colons, and has no way to quote them. The link stays, since a
// command's processes may outlive it.
fs::path PlainlyNamed(const fs::path& folder) {
  if (folder.string().find_first_of(" :") == std::string::npos) return folder;
  const fs::path links = fmt::format("/tmp/innertile-{}", geteuid());
  mkdir(links.c_str(), 0755);
  struct stat status = {};
  if (lstat(links.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error(
        fmt::format("cannot preload from {}, whose name has a space or colon, since {} is no "
                    "folder of yours alone for a link to it",
                    folder.string(), links.string()));
  }
  fs::path link = links / fmt::format("{:x}", hash_value(folder));
  std::error_code exists_already;
  create_directory_symlink(folder, link, exists_already);
  return link;
}

std::string Joined(std::string_view first, std::string_view second) {
  return fmt::format("{}{}{}", first, first.empty() || second.empty() ? "" : ":", second);
}

Environment Preloading() {
  const fs::path folder = PlainlyNamed(LibraryFolder());
  std::string list(os::Environment("LD_PRELOAD"));
  for (const std::string_view file : {kCounterFile, kPluginFile, kBlasFile}) {
    const fs::path path = folder / file;
    if (!exists(path)) throw std::runtime_error(fmt::format("{} is not installed", path.string()));
    list = Joined(list, path.string());
  }
  // AddressSanitizer wants to be loaded first, for fear of another malloc. The drop-ins have none.
  return {{"LD_PRELOAD", list},
          {"ASAN_OPTIONS", Joined("verify_asan_link_order=0", os::Environment("ASAN_OPTIONS"))}};
}

}  // namespace

fs::path LibraryFolder() {
  // The version's text lies in the library, while a function's address may be a stub here.
  return fs::canonical(os::ModuleAt(innertile_version()).path).parent_path();
}

PreloadedRun::PreloadedRun(Child child, bool profiles) : program_(child.command.at(0)) {
  child.settings.merge(Preloading());
  const int file = memfd_create(Tally::kFileName, MFD_CLOEXEC);
  file_ = file;
  if (file >= 0 && ftruncate(file, sizeof(Tally)) == 0) {
    void* mapped = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED) tally_ = static_cast<Tally*>(mapped);
  }
  if (tally_ != nullptr) {
    tally_->profile.is_wanted = profiles;
    child.settings[Tally::kVariable] = fmt::format("/proc/{}/fd/{}", getpid(), file);
    // A process tells of its libraries as it exits, but not if a signal ends it.
    child.on_signal = [&](int process) { tally_->SeeLibrariesOf(std::to_string(process)); };
  }
  ending_ = RunChild(child);
}

PreloadedRun::~PreloadedRun() {
  if (tally_ != nullptr) munmap(tally_, sizeof(Tally));
  if (file_ >= 0) close(static_cast<int>(file_));
}

std::string PreloadedRun::WhyNoProcessJoined() const {
  // The loader ends with this status too, if a library is missing.
  if (ending_.status == kNotFound) return "the program did not start";
  return "the program loads no libraries, or ignores LD_PRELOAD (is it statically linked, or "
         "setuid?)";
}

}  // namespace innertile::tools
