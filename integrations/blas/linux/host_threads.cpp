#include "host_threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <string_view>

#include "host_libraries.h"

namespace innertile::blas {
namespace {

constexpr int kNoLimit = std::numeric_limits<int>::max();

// With no longer side than this, a product is too brief to share, whatever the limits are.
constexpr int64_t kTinySide = 16;

struct BlasVariable {
  HostKind reader;
  int threads;
};

struct Environment {
  int innertile;
  int openmp;
  std::array<BlasVariable, 3> blas;
  bool blas_starts_on_one_thread;
};

int ThreadsIn(const char* variable) {
  const char* text = secure_getenv(variable);
  const long threads = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  return threads > 0 && threads < kNoLimit ? static_cast<int>(threads) : kNoLimit;
}

bool HasOneCpu() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
}

Environment ReadEnvironment() {
  const int openblas = ThreadsIn("OPENBLAS_NUM_THREADS");
  Environment read = {.innertile = ThreadsIn("INNERTILE_THREADS"),
                      .openmp = ThreadsIn("OMP_NUM_THREADS"),
                      .blas = {{{HostKind::kOpenBlas,
                                 openblas != kNoLimit ? openblas : ThreadsIn("GOTO_NUM_THREADS")},
                                {HostKind::kMkl, ThreadsIn("MKL_NUM_THREADS")},
                                {HostKind::kBlis, ThreadsIn("BLIS_NUM_THREADS")}}}};
  read.blas_starts_on_one_thread =
      read.openmp == 1 || HasOneCpu() ||
      std::ranges::any_of(read.blas, [](BlasVariable each) { return each.threads == 1; });
  return read;
}

// Read at the first call, since a script may set its variables after this library is loaded.
const Environment& TheEnvironment() {
  // Unlike a static's guard, this starts afresh in a child that was forked halfway through it.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static Environment environment;
  pthread_once(&once, [] { environment = ReadEnvironment(); });
  return environment;
}

// torch.set_num_threads(1) must not slow NumPy, which calls the rest of CBLAS.
bool PyTorchMayCall(const char* routine) {
  const std::string_view name = routine == nullptr ? "" : routine;
  return !name.starts_with("cblas_") || name.ends_with("_batch");
}

// What the libraries in the process say, now and on this thread.
struct Answers {
  bool in_parallel_region = false;
  int threads = kNoLimit;  // the lowest
  unsigned kinds = 0;      // a bit for each kind that gave a count

  static unsigned Bit(HostKind kind) { return 1U << static_cast<int>(kind); }
};

Answers AskLibraries(const char* routine) {
  Answers answers;
  for (const HostLibrary* library = HostLibraries(); library != nullptr; library = library->next) {
    if (library->kind == HostKind::kOpenMp) {
      const bool has_workers =
          library->known_threads == nullptr || library->known_threads(nullptr) > 1;
      if (has_workers && library->ask() != 0) return {.in_parallel_region = true};
    } else if (library->kind != HostKind::kPyTorch || PyTorchMayCall(routine)) {
      const int threads = library->ask();
      if (threads <= 0) continue;  // BLIS has been given no count
      answers.threads = std::min(answers.threads, threads);
      answers.kinds |= Answers::Bit(library->kind);
    }
  }
  return answers;
}

int ThreadsFor(const char* routine) {
  const Answers answers = AskLibraries(routine);
  if (answers.in_parallel_region) return 1;
  const Environment& environment = TheEnvironment();
  const int own = innertile_num_threads();
  if (environment.innertile != kNoLimit) {
    // Any other count may be the library's default, which INNERTILE_THREADS overrides.
    return answers.threads == 1 && !environment.blas_starts_on_one_thread ? 1 : own;
  }
  int limit = answers.threads;
  // A BLAS's default ignores the CPU quota, so only what was asked for may exceed Innertile's.
  int most = own == environment.openmp ? kNoLimit : own;
  for (const auto [reader, threads] : environment.blas) {
    if (threads == kNoLimit) continue;
    most = kNoLimit;
    // A library that is loaded has read its variable, and may have been given another count since.
    if ((answers.kinds & Answers::Bit(reader)) == 0) limit = std::min(limit, threads);
  }
  return limit == kNoLimit ? own : std::min(limit, most);
}

}  // namespace

innertile_status MatmulOnHostThreads(const innertile_problem& problem, const Lender& lender) {
  if (std::max({problem.m, problem.n, problem.k}) <= kTinySide && problem.batch_rank == 0) {
    return innertile_matmul(&problem);
  }
  innertile_problem limited = problem;
  limited.threads = ThreadsFor(problem.name);
  if (limited.threads > 1 && lender.threads != nullptr && limited.threads <= lender.threads()) {
    limited.parallel_for = lender.parallel_for;
    limited.parallel_for_context = const_cast<Lender*>(&lender);
  }
  return innertile_matmul(&limited);
}

}  // namespace innertile::blas
