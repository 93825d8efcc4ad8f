#include "runtime/threads/team.h"

#include "runtime/threads/pool.h"

namespace innertile {

Team::Team(const Threads& wanted) : threads_(wanted) {
  if (wanted.count == 1 || wanted.parallel_for != nullptr) return;
  pool_ = Pool::TryAcquire(wanted.needs_deep_stacks);
  threads_.count = pool_ == nullptr ? 1 : pool_->Grow(wanted.count, wanted.cores);
}

Team::~Team() {
  if (pool_ != nullptr) pool_->Release();
}

void Team::Run(Work& work) const {
  if (threads_.count == 1) {
    for (int chunk = 0; chunk < work.Chunks(); ++chunk) work.Run(chunk, 0);
  } else if (pool_ != nullptr) {
    pool_->Run(work, threads_.count, threads_.is_brief);
  } else {
    ChunkQueue queue;
    queue.Open(work, threads_.count);
    threads_.parallel_for(
        threads_.context, threads_.count,
        [](void* argument) { static_cast<ChunkQueue*>(argument)->DrainAsGuest(); }, &queue);
    queue.Drain(0);  // in case the callback never called
  }
}

}  // namespace innertile
