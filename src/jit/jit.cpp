// The entry points of innertile_jit.h.
#include <pthread.h>

#include <array>
#include <new>
#include <stdexcept>
#include <string>

#include "api/current.h"
#include "codegen/compiled/compile_problem.h"
#include "codegen/ir/loaded_object.h"
#include "innertile/innertile_jit.h"
#include "jit/cache.h"
#include "model/public_types.h"

namespace innertile::jit {
namespace {

constexpr size_t kCachedKernels = 256;

thread_local std::array<char, 1024> last_error = {};

// The cache is never destroyed, so that kernels serve while the process exits.
Cache& TheCache() {
  static auto* const cache = new Cache(kCachedKernels);
  return *cache;
}

[[gnu::constructor]] void PauseAroundFork() {
  pthread_atfork([] { TheCache().Pause(); }, [] { TheCache().Resume(false); },
                 [] { TheCache().Resume(true); });
}

std::string Text(const char* text) { return text == nullptr ? "" : text; }

std::string BitcodeOf(const innertile_jit_problem& problem) {
  if (problem.ukernel_bitcode == nullptr) return "";
  return {static_cast<const char*>(problem.ukernel_bitcode), problem.ukernel_bitcode_size};
}

std::string KeyOf(const innertile_jit_problem& problem) {
  const auto numbers = std::to_array<int64_t>(
      {problem.m, problem.n, problem.k, problem.a_type, problem.b_type, problem.c_type,
       problem.transpose_a, problem.transpose_b, problem.tile_m, problem.tile_n, problem.ukernels,
       problem.stack_budget, problem.ukernel_bitcode == nullptr ? 0 : 1});
  return std::string(reinterpret_cast<const char*>(numbers.data()), sizeof numbers) +
         Text(problem.epilogue) + '\0' + Text(problem.intrinsic) + '\0' + BitcodeOf(problem);
}

Element CheckedElement(innertile_type type, const std::string& field) {
  if (ElementOf(type) != Element::kNone) return ElementOf(type);
  throw std::invalid_argument(field + " is " + std::to_string(type) + ", which is no dense type");
}

Code Compile(const innertile_jit_problem& problem) {
  const char* target = innertile_target();
  if (target == nullptr) throw std::runtime_error(innertile_last_error());
  const Element a = CheckedElement(problem.a_type, "a_type");
  const Element c = problem.c_type == 0 ? Element::kNone : CheckedElement(problem.c_type, "c_type");
  CompiledProblem specification = {
      .target = *FindTarget(target),
      .a = a,
      .b = CheckedElement(problem.b_type, "b_type"),
      .m = problem.m,
      .n = problem.n,
      .k = problem.k,
      .transpose_a = problem.transpose_a != 0,
      .transpose_b = problem.transpose_b != 0,
      .epilogue = ParseEpilogue(Text(problem.epilogue), Accumulator(a), c),
      .intrinsic = Text(problem.intrinsic)};
  if (problem.tile_m != 0 || problem.tile_n != 0)
    specification.tile = {problem.tile_m, problem.tile_n};
  CompileOptions options = {
      .name = "jit", .stack_budget = problem.stack_budget, .ukernels = problem.ukernels != 0};
  if (problem.ukernel_bitcode != nullptr) {
    options.own_ukernels.push_back({"ukernel_bitcode", BitcodeOf(problem)});
  }
  return LoadObject(CompileProblem(specification, options).module->Compile(EmittedForm::kObject),
                    DescriptorSymbol(options.name));
}

innertile_status Keep(innertile_status status, std::string_view cause) {
  last_error[cause.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

}  // namespace
}  // namespace innertile::jit

using namespace innertile::jit;  // NOLINT(google-build-using-namespace)

innertile_status innertile_jit_compile(const innertile_jit_problem* problem,
                                       const innertile_kernel** kernel) {
  try {
    const innertile::Current current(problem, "problem");
    innertile::Require(kernel != nullptr, "kernel is NULL");
    *kernel = static_cast<const innertile_kernel*>(
        TheCache().Acquire(KeyOf(*current), [&] { return Compile(*current); }));
    return INNERTILE_OK;
  } catch (const std::bad_alloc&) {
    return Keep(INNERTILE_OUT_OF_MEMORY, "out of memory while compiling");
  } catch (const innertile::ApiError& error) {
    return Keep(error.Status(), error.what());
  } catch (const std::invalid_argument& error) {
    return Keep(INNERTILE_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return Keep(INNERTILE_UNSUPPORTED, error.what());
  }
}

void innertile_jit_release(const innertile_kernel* kernel) { TheCache().Release(kernel); }

innertile_jit_function innertile_jit_function_of(const innertile_kernel* kernel) {
  if (kernel == nullptr) return nullptr;
  return reinterpret_cast<const innertile::KernelDescriptor*>(kernel)->whole;
}

const char* innertile_jit_last_error(void) { return last_error.data(); }
