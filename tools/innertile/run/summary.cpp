#include "innertile/run/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <optional>
#include <set>
#include <vector>

#include "common/text.h"
#include "io/input_file.h"

namespace innertile::tools {
namespace {

std::string TextOf(const Tally::Text& text) {
  return {text.data(), strnlen(text.data(), text.size())};
}

std::string Counted(uint64_t count, std::string_view what) {
  return fmt::format("{} {} call{}", count, what, count == 1 ? "" : "s");
}

uint64_t HandedBack(const Tally& tally) {
  uint64_t count = 0;
  for (const Tally::ThreadsCount& each : tally.handed_back) count += each.count;
  return count;
}

// ggml's assertions name their source file, which survives in a stripped program.
bool HoldsGgml(const std::string& path) {
  try {
    io::InputFile file(path);
    return io::AsText(file.Prefix(SIZE_MAX)).find("ggml-cpu.c") != std::string_view::npos;
  } catch (const std::runtime_error&) {
    return false;
  }
}

std::optional<std::string> ProgramWithItsOwnGgml(const PreloadedRun& run) {
  if (run.tally()->processes_with_ggml > 0) return std::nullopt;
  std::set<std::string> paths = {FoundInPath(run.program())};
  for (const Tally::Text& path : run.tally()->latest_programs) paths.insert(TextOf(path));
  for (const std::string& path : paths) {
    if (HoldsGgml(path)) return path;
  }
  return std::nullopt;
}

// The result is empty where the rest of the summary says it.
std::string WhyNoneWereServed(const PreloadedRun& run) {
  const Tally& tally = *run.tally();
  const Ending& ending = run.ending();
  if (HandedBack(tally) > 0 || tally.nodes_left > 0) return "";
  if (tally.reason_for_stepping_aside[0] != '\0') return "";
  if (tally.processes == 0) return run.WhyNoProcessJoined();
  if (ending.signal != 0) {
    return fmt::format("signal {} ended the program before any had finished", ending.signal);
  }
  // Windows' own statuses, such as a crash's, are negative, and are known by their hex digits.
  if (ending.status < 0) {
    return fmt::format("status 0x{:X} ended the program before any had finished",
                       static_cast<uint32_t>(ending.status));
  }
  if (ending.status != 0) {
    return fmt::format("the program failed with status {} before any came", ending.status);
  }
  if (tally.processes_with_ggml > 0) return "ggml multiplied nothing on its CPU backend";
  if (tally.HasSeen(Sighting::kGgml)) return "ggml was loaded, but no graph came to the plug-in";
  return "no product reached Innertile through a shared ggml or BLAS";
}

std::string Counts(const PreloadedRun& run) {
  const Tally& tally = *run.tally();
  std::vector<std::string> served;
  const auto add = [&](const Tally::Calls& calls, std::string_view what) {
    if (calls.count == 0) return;
    served.push_back(fmt::format("{} in {:.3f} s", Counted(calls.count, what),
                                 static_cast<double>(calls.nanoseconds) * 1e-9));
  };
  add(tally.products, "ggml product");
  add(tally.attention, "ggml attention");
  add(tally.other_nodes, "other ggml");
  add(tally.matmuls, "BLAS or library");
  std::string text = "served no calls";
  if (!served.empty()) {
    text = fmt::format("served {}, of {:.3f} s", fmt::join(served, ", "), run.ending().seconds);
  } else if (const std::string why = WhyNoneWereServed(run); !why.empty()) {
    text += ": " + why;
  }
  if (const uint64_t count = HandedBack(tally)) {
    text += fmt::format("; handed {} back to the program's own BLAS", Counted(count, "BLAS"));
  }
  if (tally.nodes_left > 0) text += fmt::format("; left {} to ggml", tally.nodes_left.load());
  if (const std::string why = TextOf(tally.reason_for_stepping_aside); !why.empty()) {
    text += "; the plug-in stepped aside: " + why;
  }
  return text;
}

std::vector<std::string> Unserved(const PreloadedRun& run) {
  const Tally& tally = *run.tally();
  std::vector<std::string> lines;
  const std::optional<std::string> with_ggml = ProgramWithItsOwnGgml(run);
  if (tally.HasSeen(Sighting::kOllama) && tally.processes_with_ggml == 0) {
    lines.emplace_back(with_ggml ? "this Ollama has ggml built in, where no plug-in reaches it; "
                                   "from 0.30 on, `ollama serve` runs models in a shared one"
                                 : "Ollama ran no model here; it runs them under `ollama serve`");
  } else if (with_ggml) {
    lines.push_back(*with_ggml +
                    " has ggml linked in statically, where no plug-in reaches it; "
                    "build it with -DBUILD_SHARED_LIBS=ON");
  }
  if (tally.HasSeen(Sighting::kPyTorch) && !tally.HasSeen(Sighting::kPythonPackage)) {
    lines.emplace_back(
        "PyTorch does most of its work in kernels of its own; in the script, "
        "import innertile and call innertile.torch.optimize(model)");
  }
  if (tally.HasSeen(Sighting::kOnnxRuntime)) {
    lines.emplace_back("ONNX Runtime multiplies with kernels of its own, and cannot be served");
  }
  if (tally.HasSeen(Sighting::kJulia)) {
    if (tally.matmuls.count + HandedBack(tally) == 0) {
      lines.emplace_back(
          "Julia calls its BLAS through libblastrampoline; the manual's page on "
          "BLAS has the lines that point it at Innertile");
    }
  } else if (tally.HasSeen(Sighting::kOwnLapack)) {
    lines.emplace_back(
        "any LAPACK calls, such as solve and svd, stayed within the program's "
        "OpenBLAS or MKL, and gain nothing");
  }
  return lines;
}

}  // namespace

std::string SummaryOf(const PreloadedRun& run) {
  if (run.tally() == nullptr) return "innertile: there was no room to count the calls\n";
  std::string text = fmt::format("innertile: {}\n", Printable(Counts(run)));
  for (const std::string& line : Unserved(run))
    text += fmt::format("innertile: {}\n", Printable(line));
  return text;
}

}  // namespace innertile::tools
