// Windows preloads nothing, so the plug-in is named to ggml, and BLAS programs are left as they
// are.
#include "innertile/run/preload.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "innertile/innertile.h"
#include "platform/libraries.h"
#include "platform/os.h"
#include "platform/windows/win32.h"

namespace innertile::tools {

constexpr std::string_view kPluginFile = "ggml-innertile.dll";
constexpr std::string_view kBlasFile = "innertile_blas.dll";
constexpr std::string_view kWhatRunServes = "llama.cpp";

namespace {

constexpr const char* kBackendPath = "GGML_BACKEND_PATH";

bool NamesPlugin(const std::string& path) {
  return _stricmp(path.c_str() + (path.find_last_of("/\\") + 1),
                  std::string(kPluginFile).c_str()) == 0;
}

Environment NamingPlugin() {
  const std::string folder = os::ToUtf8(LibraryFolder().native());
  const std::string plugin = fmt::format("{}\\{}", folder, kPluginFile);
  if (!os::Exists(plugin)) throw std::runtime_error(plugin + " is not installed");
  Environment settings = {{kBackendPath, plugin}};
  // ggml reads its variable in a code page that loses letters. Windows itself searches the PATH.
  if (std::ranges::any_of(plugin, [](unsigned char c) { return c > 0x7f; })) {
    settings = {{kBackendPath, std::string(kPluginFile)},
                {"PATH", folder + ";" + os::Environment("PATH")}};
  }
  if (const std::string own = os::Environment(kBackendPath); !own.empty() && !NamesPlugin(own)) {
    settings[kDisplacedBackendVariable] = own;
  }
  return settings;
}

}  // namespace

std::filesystem::path LibraryFolder() {
  // The version's text lies in the library, while a function's address may be a stub here.
  const std::filesystem::path library = os::ToUtf16(os::ModuleAt(innertile_version()).path);
  return library.parent_path().make_preferred();
}

PreloadedRun::PreloadedRun(Child child, bool profiles) : program_(child.command.at(0)) {
  child.settings.merge(NamingPlugin());
  const std::string name =
      fmt::format("Local\\{}-{}-{}", Tally::kFileName, os::ProcessId(), os::Nanoseconds());
  HANDLE memory = CreateFileMappingW(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, 0,
                                     sizeof(Tally), os::ToUtf16(name).c_str());
  file_ = std::bit_cast<intptr_t>(memory);
  tally_ = static_cast<Tally*>(MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, sizeof(Tally)));
  if (tally_ != nullptr) {
    tally_->profile.is_wanted = profiles;
    tally_->See(FoundInPath(program_));
    child.settings[Tally::kVariable] = name;
  }
  ending_ = RunChild(child);
}

PreloadedRun::~PreloadedRun() {
  if (tally_ != nullptr) UnmapViewOfFile(tally_);
  if (file_ != 0) CloseHandle(std::bit_cast<HANDLE>(file_));
}

std::string PreloadedRun::WhyNoProcessJoined() const {
  if (tally_->HasSeen(Sighting::kOllama)) {
    return "nothing loaded the plug-in; Ollama replaces GGML_BACKEND_PATH when it picks a GPU";
  }
  return "nothing loaded the plug-in; on Windows this command serves only llama.cpp and others "
         "that read GGML_BACKEND_PATH, and a BLAS program must be linked with Innertile's";
}

}  // namespace innertile::tools
