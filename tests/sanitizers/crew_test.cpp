// The plug-in's crew of borrowed threads, with plain C++ in place of ggml and of the kernels.
#include "ggml/graph/crew.h"

#include <gtest/gtest.h>

#include <barrier>
#include <chrono>
#include <thread>
#include <vector>

#include "runtime/threads/team.h"

namespace innertile {
namespace {

// Each chunk adds to what another thread may have written in the call before.
class Increments final : public Work {
 public:
  [[nodiscard]] int Chunks() const override { return static_cast<int>(counts.size()); }
  void Run(int chunk, int /*thread*/) override { ++counts[chunk]; }

  std::vector<int> counts = std::vector<int>(13);
};

TEST(Crew, ServesManyCallsInEachNodeThoughHelpersComeLate) {
  constexpr int kThreads = 4;
  constexpr int kNodes = 300;
  ggml::Crew crew;
  Increments work;
  std::barrier after_node(kThreads);
  std::vector<std::jthread> helpers;
  for (int thread = 1; thread < kThreads; ++thread) {
    helpers.emplace_back([&, thread] {
      for (int node = 0; node < kNodes; ++node) {
        if (node % 7 == thread) std::this_thread::sleep_for(std::chrono::microseconds(300));
        EXPECT_EQ(crew.Help(thread), node % 3 == 0);
        after_node.arrive_and_wait();
      }
    });
  }
  int calls = 0;
  for (int node = 0; node < kNodes; ++node) {
    if (node % 11 == 0) std::this_thread::sleep_for(std::chrono::microseconds(500));
    for (int call = 0; call < node % 5; ++call, ++calls) {
      const ggml::Threads lent = crew.Lend(2 + call % (kThreads - 1));
      Team({lent.count, kThreads, lent.parallel_for, lent.context}).Run(work);
      EXPECT_EQ(work.counts, std::vector(work.counts.size(), calls + 1));
    }
    crew.Dismiss(kThreads - 1, node % 3 == 0);
    after_node.arrive_and_wait();
  }
}

}  // namespace
}  // namespace innertile
