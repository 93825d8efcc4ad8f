// A thin C++20 layer over innertile_jit.h. Failures throw innertile::Error.
#ifndef INNERTILE_INNERTILE_JIT_HPP_
#define INNERTILE_INNERTILE_JIT_HPP_

#include <memory>

#include "innertile/innertile.hpp"
#include "innertile/innertile_jit.h"

namespace innertile {

// Copies share the code.
class JitKernel {
 public:
  explicit JitKernel(const innertile_jit_problem& problem) {
    const innertile_kernel* kernel = nullptr;
    const innertile_status status = innertile_jit_compile(&problem, &kernel);
    if (status != INNERTILE_OK) throw Error(status, innertile_jit_last_error());
    kernel_.reset(kernel, innertile_jit_release);
  }

  void Run(const innertile_kernel_call& call) const {
    const innertile_status status = innertile_kernel_run(kernel_.get(), &call);
    if (status != INNERTILE_OK) throw Error(status, innertile_last_error());
  }

  // Null unless the problem is small and static.
  [[nodiscard]] innertile_jit_function function() const {
    return innertile_jit_function_of(kernel_.get());
  }
  [[nodiscard]] const char* plan() const { return innertile_kernel_plan(kernel_.get()); }

 private:
  std::shared_ptr<const innertile_kernel> kernel_;
};

}  // namespace innertile

#endif  // INNERTILE_INNERTILE_JIT_HPP_
