#include "crew.h"

#include <atomic>
#include <chrono>
#include <new>
#include <utility>

#include "host.h"

namespace innertile::ggml {
namespace {

// A helper that takes longer may have been descheduled, and could use the leader's core.
constexpr std::chrono::microseconds kLongestSpin(200);

// It lasts until ggml's barrier after the node, and so outlives the work that it names.
struct alignas(kCrewBytes / 2) Post {
  static constexpr uint32_t kClosed = 1U << 31;

  void (*work)(void*);
  void* argument;
  int32_t threads;
  std::atomic<uint32_t> helpers = 0;  // how many are in the work, and kClosed
};

void* PlaceOfPost(const ComputeParams& params) {
  const auto address = reinterpret_cast<uintptr_t>(params.work);
  return static_cast<std::byte*>(params.work) + -address % alignof(Post);
}

void CloseAndWait(Post& post) {
  uint32_t helpers = post.helpers.fetch_or(Post::kClosed) | Post::kClosed;
  const auto start = std::chrono::steady_clock::now();
  for (; helpers != Post::kClosed; helpers = post.helpers.load()) {
    if (std::chrono::steady_clock::now() - start > kLongestSpin) post.helpers.wait(helpers);
  }
}

}  // namespace

void Leader::Lend(void* leader, int32_t threads, void (*work)(void*), void* argument) {
  const ComputeParams* params = std::exchange(static_cast<Leader*>(leader)->waiting_, nullptr);
  if (params == nullptr || params->threads == 1) return work(argument);
  Post& post = *new (PlaceOfPost(*params)) Post{work, argument, threads};
  TheHost().barrier(params->pool);
  work(argument);
  CloseAndWait(post);
}

void Leader::End() {
  const ComputeParams* params = std::exchange(waiting_, nullptr);
  if (params == nullptr || params->threads == 1) return;
  new (PlaceOfPost(*params)) Post{.threads = 0};
  TheHost().barrier(params->pool);
}

void Help(const ComputeParams& params) {
  TheHost().barrier(params.pool);
  Post& post = *static_cast<Post*>(PlaceOfPost(params));
  if (params.thread >= post.threads) return;
  if ((post.helpers.fetch_add(1) & Post::kClosed) == 0) post.work(post.argument);
  if (post.helpers.fetch_sub(1) == Post::kClosed + 1) post.helpers.notify_one();
}

}  // namespace innertile::ggml
