// The threads that Innertile may use for a node.
#ifndef INNERTILE_INTEGRATIONS_GGML_NODES_THREADS_H_
#define INNERTILE_INTEGRATIONS_GGML_NODES_THREADS_H_

#include "innertile/innertile.h"

namespace innertile::ggml {

struct Threads {
  int count;
  innertile_parallel_for parallel_for = nullptr;  // null for Innertile's pool
  void* context = nullptr;

  bool operator==(const Threads&) const = default;

  void LendTo(auto& problem) const {
    problem.threads = count;
    problem.parallel_for = parallel_for;
    problem.parallel_for_context = context;
  }
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_NODES_THREADS_H_
