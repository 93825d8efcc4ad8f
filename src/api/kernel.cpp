// The entry points for compiled problems.
#include <algorithm>

#include "api/current.h"
#include "api/error.h"
#include "api/footprint.h"
#include "api/library.h"
#include "api/weights.h"
#include "runtime/compiled_job.h"

namespace innertile {
namespace {

const KernelDescriptor& CheckedDescriptor(const innertile_kernel* kernel) {
  Require(kernel != nullptr, "kernel is NULL");
  const auto& descriptor = *reinterpret_cast<const KernelDescriptor*>(kernel);
  if (descriptor.version < 1 || descriptor.version > kDescriptorVersion) {
    Fail(INNERTILE_UNSUPPORTED, "kernel has version ", descriptor.version,
         ", but this library reads only versions 1 to ", kDescriptorVersion,
         "; use a later library");
  }
  return descriptor;
}

int64_t CheckedSize(int64_t built_in, int64_t given, std::string_view name) {
  if (built_in == kDynamic) {
    CheckSize(given, name);
    return given;
  }
  Require(given == built_in || given == kDynamic, name, " is ", given,
          ", but the kernel was compiled for ", built_in);
  return built_in;
}

Footprint CheckedMatrix(const void* data, std::string_view name, int64_t rows, int64_t columns,
                        int64_t element_bytes) {
  Require(static_cast<double>(rows) * static_cast<double>(columns) < 0x1p53,
          "m, n and k are too large together");
  Require(data != nullptr || rows * columns == 0, name, " is NULL");
  return Footprint(rows * columns * element_bytes);
}

void Run(const KernelDescriptor& kernel, const innertile_kernel_call& call) {
  Library& library = TheLibrary();
  const auto needs = static_cast<Features>(kernel.features);
  const Features has = (Has(needs, kAmx) ? library.HostWithAmx() : library.host).cpu_features;
  if (!Has(has, needs)) {
    Fail(INNERTILE_UNSUPPORTED, "kernel needs ", FeatureNames(needs), ", but this CPU has only ",
         FeatureNames(has));
  }
  const int64_t m = CheckedSize(kernel.m, call.m, "m");
  const int64_t n = CheckedSize(kernel.n, call.n, "n");
  const int64_t k = CheckedSize(kernel.k, call.k, "k");
  const int threads = library.ThreadCount(call.threads);
  if (m == 0 || n == 0) return;
  const Footprint c = CheckedMatrix(call.c, "c", m, n, kernel.result_bytes);
  Require(!c.Overlaps(call.c, CheckedMatrix(call.a, "a", m, k, kernel.input_bytes), call.a),
          "c overlaps a");
  Require(!c.Overlaps(call.c, CheckedMatrix(call.b, "b", k, n, kernel.input_bytes), call.b),
          "c overlaps b");
  // The descriptor does not say which operands are matrices, but each has at least a row.
  const Footprint row(n * std::max<int64_t>(kernel.result_bytes, sizeof(float)));
  for (int64_t i = 0; i < kernel.operands; ++i) {
    Require(call.operands != nullptr && call.operands[i] != nullptr, "operands[", i, "] is NULL");
    Require(!c.Overlaps(call.c, row, call.operands[i]), "c overlaps operands[", i, "]");
  }
  RunCompiled(kernel, {m, n, k, call.a, call.b, call.c, call.operands},
              {threads, library.host.cores, call.parallel_for, call.parallel_for_context},
              library.reporter);
}

}  // namespace
}  // namespace innertile

using namespace innertile;  // NOLINT(google-build-using-namespace)

innertile_status innertile_kernel_run(const innertile_kernel* kernel,
                                      const innertile_kernel_call* call) {
  return Guarded([&] { Run(CheckedDescriptor(kernel), *Current(call, "call")); });
}

const char* innertile_kernel_plan(const innertile_kernel* kernel) {
  const char* plan = nullptr;
  Guarded([&] { plan = CheckedDescriptor(kernel).plan; });
  return plan;
}
