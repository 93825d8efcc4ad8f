#include "common/tally.h"

#include <utility>

namespace innertile {

void Tally::See(std::string_view path) {
  constexpr auto kFiles = std::to_array<std::pair<std::string_view, Sighting>>({
      {"libtorch_cpu", Sighting::kPyTorch},
      {"libonnxruntime", Sighting::kOnnxRuntime},
      {"onnxruntime_pybind", Sighting::kOnnxRuntime},
      {"libjulia", Sighting::kJulia},
      {"libopenblas", Sighting::kOwnLapack},
      {"libscipy_openblas", Sighting::kOwnLapack},
      {"libmkl_", Sighting::kOwnLapack},
      {"libggml-base", Sighting::kGgml},
      {"ollama", Sighting::kOllama},
  });
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const auto record = [&](Sighting what) { sightings |= 1U << static_cast<int>(what); };
  for (const auto& [prefix, what] : kFiles) {
    if (file.starts_with(prefix)) record(what);
  }
  if (path.find("/innertile/_core.") != std::string_view::npos) record(Sighting::kPythonPackage);
}

}  // namespace innertile
