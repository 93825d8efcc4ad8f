// The GGUF reader refuses a file, or gives tensors that lie within it and fill their shapes.
#include "io/gguf.h"

#include "fuzzing.h"
#include "io/array.h"

using namespace innertile::io;    // NOLINT(google-build-using-namespace)
using namespace innertile::test;  // NOLINT(google-build-using-namespace)

namespace {

void CheckTensor(const GgufTensor& tensor, Bytes file) {
  Require(tensor.data.data() >= file.data() &&
              tensor.data.data() + tensor.data.size() <= file.data() + file.size(),
          "a tensor lies within the file");
  const size_t rank = tensor.shape.size();
  const auto rows = CountElements(std::span(tensor.shape).first(rank == 0 ? 0 : rank - 1));
  Require(rows && *rows * tensor.row_bytes == std::ssize(tensor.data), "its rows fill its data");
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const std::byte* data, size_t size) {
  // AddressSanitizer sees the exact end of this buffer, but not that of a mapped file.
  const Bytes file(data, size);
  GgufHeader header;
  const bool parses = Accepts([&] { header = ParseGgufHeader(file); });
  for (const GgufTensor& tensor : header.tensors) CheckTensor(tensor, file);

  Accepts([&] {
    const GgufModel model(AsFile(AsText(file)));
    Require(parses && model.tensors().size() == header.tensors.size(), "a model has its header");
    for (const GgufTensor& tensor : model.tensors()) {
      Require(model.FindTensor(tensor.name) == &tensor, "a name finds its own tensor");
    }
    Require(!model.ExpertsUsed() || !header.metadata.empty(), "experts come from the metadata");
  });
  return 0;
}
