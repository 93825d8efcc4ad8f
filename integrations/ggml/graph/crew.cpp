#include "ggml/graph/crew.h"

#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "platform/spin.h"

namespace innertile::ggml {
namespace {

// A thread that takes longer may have been descheduled, and could use the waiting one's core.
constexpr int64_t kSpinNanoseconds = 200'000;

// Where a team's leader leaves the work for its helpers.
struct alignas(64) Post {
  static constexpr uint32_t kClosed = 1U << 31;

  void (*work)(void*);
  void* argument;
  int32_t threads;
  bool is_done;
  std::atomic<uint32_t> unread;   // how many helpers have yet to see this node's post
  std::atomic<uint32_t> working;  // how many are in the work, and kClosed
};

// A post is idle between nodes, so a new pool at a freed one's address can take it over.
Post& PostOf(const Worker& worker) {
  thread_local const void* team = nullptr;
  thread_local Post* post = nullptr;
  if (team != worker.team) {
    static std::mutex mutex;
    static auto* posts = new std::map<const void*, Post>;  // graphs may run during exit
    const std::scoped_lock lock(mutex);
    post = &(*posts)[team = worker.team];
  }
  return *post;
}

void Publish(Post& post, const Worker& leader) {
  post.unread = leader.count - 1;
  post.unread.notify_all();
}

}  // namespace

void Leader::Lend(void* leader, int32_t threads, void (*work)(void*), void* argument) {
  const Worker* worker = std::exchange(static_cast<Leader*>(leader)->waiting_, nullptr);
  if (worker == nullptr || worker->count == 1) return work(argument);
  Post& post = PostOf(*worker);
  post.work = work;
  post.argument = argument;
  post.threads = threads;
  post.is_done = true;
  post.working.store(0, std::memory_order_relaxed);
  Publish(post, *worker);
  work(argument);
  if (post.working.fetch_or(Post::kClosed) == 0) return;
  Await(post.working, kSpinNanoseconds, [](uint32_t working) { return working == Post::kClosed; });
}

void Leader::End(bool is_done) {
  const Worker* worker = std::exchange(waiting_, nullptr);
  if (worker == nullptr || worker->count == 1) return;
  Post& post = PostOf(*worker);
  post.threads = 0;
  post.is_done = is_done;
  Publish(post, *worker);
}

bool Help(const Worker& worker) {
  Post& post = PostOf(worker);
  Await(post.unread, kSpinNanoseconds, [](uint32_t unread) { return unread > 0; });
  --post.unread;
  if (worker.index < post.threads) {
    if ((post.working++ & Post::kClosed) == 0) post.work(post.argument);
    if (--post.working == Post::kClosed) post.working.notify_one();
  }
  return post.is_done;
}

}  // namespace innertile::ggml
