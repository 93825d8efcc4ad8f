// When each thread worked, in every call of a contender.
#ifndef INNERTILE_BENCH_TIMELINE_H_
#define INNERTILE_BENCH_TIMELINE_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "measure/rounds.h"

namespace innertile::bench {

class Timeline {
 public:
  // In milliseconds from the start of the call.
  struct Call {
    double length = 0;
    std::vector<std::vector<double>> edges;  // for each thread, the start and end of each chunk
  };

  explicit Timeline(int threads) : threads_(threads) {}

  // Each thread may call this during a watched call.
  void Record(int thread, const std::function<void()>& chunk) {
    std::vector<double>& edges = calls_.back().edges[thread];
    edges.push_back(Now());
    chunk();
    edges.push_back(Now());
  }

  // The timeline must outlive the result.
  measure::Contender Watch(measure::Contender contender) {
    contender.run = [this, run = contender.run](int64_t calls) {
      for (int64_t i = 0; i < calls; ++i) {
        calls_.emplace_back().edges.resize(threads_);
        start_ = std::chrono::steady_clock::now();
        run(1);
        calls_.back().length = Now();
      }
    };
    return contender;
  }

  void Clear() { calls_.clear(); }

  const Call& MedianCall() {
    std::ranges::sort(calls_, {}, &Call::length);
    return calls_[calls_.size() / 2];
  }

 private:
  [[nodiscard]] double Now() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

  int threads_;
  std::chrono::steady_clock::time_point start_;
  std::vector<Call> calls_;
};

}  // namespace innertile::bench

#endif  // INNERTILE_BENCH_TIMELINE_H_
