// Calls that run on the caller's threads, in C++.
#ifndef INNERTILE_JOB_HPP_
#define INNERTILE_JOB_HPP_

#include <cstddef>
#include <span>

#include "innertile/core.hpp"
#include "innertile/innertile.h"

namespace innertile {

// One call of any operation. It lives in the caller's scratch; copies refer to it.
class Job {
 public:
  // The size serves this problem and any with a smaller M, or with fewer queries, keys or tokens.
  static size_t ScratchSize(const innertile_problem& problem) {
    return SizeBy(innertile_job_size, problem);
  }
  static size_t ScratchSize(const innertile_attention_problem& problem) {
    return SizeBy(innertile_attention_job_size, problem);
  }
  static size_t ScratchSize(const innertile_linear_attention_problem& problem) {
    return SizeBy(innertile_linear_attention_job_size, problem);
  }
  static size_t ScratchSize(const innertile_causal_conv_problem& problem) {
    return SizeBy(innertile_causal_conv_job_size, problem);
  }

  Job(const innertile_problem& problem, std::span<std::byte> scratch) {
    internal::Check(innertile_job_prepare(&problem, scratch.data(), scratch.size(), &job_));
  }
  Job(const innertile_attention_problem& problem, std::span<std::byte> scratch) {
    internal::Check(
        innertile_attention_job_prepare(&problem, scratch.data(), scratch.size(), &job_));
  }
  Job(const innertile_linear_attention_problem& problem, std::span<std::byte> scratch) {
    internal::Check(
        innertile_linear_attention_job_prepare(&problem, scratch.data(), scratch.size(), &job_));
  }
  Job(const innertile_causal_conv_problem& problem, std::span<std::byte> scratch) {
    internal::Check(
        innertile_causal_conv_job_prepare(&problem, scratch.data(), scratch.size(), &job_));
  }

  // Call it from any number of threads. The result is complete when all those calls have returned.
  void Work() const noexcept { innertile_job_work(job_); }

 private:
  template <typename Problem>
  static size_t SizeBy(innertile_status (*size)(const Problem*, size_t*), const Problem& problem) {
    size_t bytes = 0;
    internal::Check(size(&problem, &bytes));
    return bytes;
  }

  innertile_job* job_ = nullptr;
};

}  // namespace innertile

#endif  // INNERTILE_JOB_HPP_
