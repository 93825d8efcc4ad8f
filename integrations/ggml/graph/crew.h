// Lends ggml's threads to Innertile for as long as one of ggml's nodes lasts. ggml calls the
// plug-in on all of them. The first leads: it calls Innertile any number of times, and each call
// hands back work for all through a parallel_for callback.
//
//   leader:  post some work -> work -> wait for helpers still working -> ... -> dismiss the helpers
//   helper:  wait for a post -> work -> ...
//
// The leader never waits for a helper to arrive. ggml's barrier after the node keeps one node's
// posts from the next.
#ifndef INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_
#define INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_

#include <atomic>
#include <cstdint>

#include "ggml/nodes/threads.h"

namespace innertile::ggml {

class alignas(64) Crew {
 public:
  Threads Lend(int threads) { return {threads, Post, this}; }
  // The verdict is what each helper's Help() gives.
  void Dismiss(int helpers, bool verdict);

  bool Help(int thread);

 private:
  // [posts so far: 18 bits][dismissed: 1][open: 1][helpers in the work: 12]
  static constexpr uint32_t kOpen = 1 << 12;
  static constexpr uint32_t kWorking = kOpen - 1;
  static constexpr uint32_t kDismissed = 2 * kOpen;
  static constexpr uint32_t kOnePost = 4 * kOpen;

  static void Post(void* crew, int32_t threads, void (*work)(void*), void* argument);

  std::atomic<uint32_t> state_ = 0;
  std::atomic<int> helpers_left_ = 0;
  void (*work_)(void*) = nullptr;
  void* argument_ = nullptr;
  int32_t threads_ = 0;
  bool verdict_ = false;
};

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_GRAPH_CREW_H_
