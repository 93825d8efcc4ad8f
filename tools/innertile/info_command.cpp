#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/arguments.h"
#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/library_host.h"
#include "innertile/run/preload.h"
#include "model/arithmetic.h"
#include "model/block_format.h"
#include "model/intrinsic.h"
#include "model/public_types.h"
#include "platform/cpu.h"
#include "platform/host.h"

namespace innertile::tools {
namespace {

void PrintLine(std::string_view name, const std::string& value) {
  fmt::print("{:<10}{}\n", name, value);
}

std::string PathOfLibrary(std::string_view file) {
  const std::filesystem::path path = LibraryFolder() / file;
  return std::filesystem::exists(path) ? path.string() : "not installed";
}

void PrintInfo() {
  const Host host = LibraryHost();
  if (!host.error.empty()) throw std::runtime_error(host.error);
  const Target& target = host.target;
  PrintLine("version", innertile_version());
  PrintLine("cpu", Printable(CpuBrand()));
  PrintLine("target", fmt::format("{} ({})", target.name, FeatureNames(target.features)));
  if (!host.amx_note.empty()) PrintLine("amx", "given up: " + std::string(host.amx_note));
  PrintLine("caches",
            fmt::format("L1 {} KiB, L2 {} KiB", target.caches.l1 / kKiB, target.caches.l2 / kKiB));
  PrintLine("threads", fmt::format("{}, on {} usable cores", host.default_threads, host.cores));
  for (const std::string_view name : {"f32", "f64", "f16", "bf16", "i16", "i8", "u8i8"}) {
    const OperandTypes types = ParseTypes(name);
    const Intrinsic* fastest =
        FastestIntrinsic(target.features, ElementOf(types.a), ElementOf(types.b));
    if (fastest->IsFlat())
      fastest = CheapestFlatIntrinsic(target, ElementOf(types.a), ElementOf(types.b));
    PrintLine(name, Name(*fastest));
  }
  std::string formats;
  for (const BlockFormat& format : BlockFormats()) {
    if (!IsBlockFormat(format.type)) continue;
    formats += (formats.empty() ? "" : " ") + std::string(format.name);
  }
  PrintLine("formats", formats);
  PrintLine("blas", PathOfLibrary(kBlasFile));
  PrintLine("ggml", PathOfLibrary(kPluginFile));
}

}  // namespace

void AddInfoCommand(CLI::App& app) {
  app.add_subcommand("info", "Show the CPU, the target, the threads and the libraries' paths")
      ->callback(PrintInfo);
}

}  // namespace innertile::tools
