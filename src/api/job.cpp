#include "api/job.h"

#include <new>
#include <utility>

#include "runtime/threads/thread_owned.h"

namespace innertile {
namespace {

struct Explanation {
  std::string line;
};

}  // namespace

void RequireScratch(const void* scratch, size_t bytes, int64_t needed,
                    std::string_view size_function) {
  Require(scratch != nullptr, "scratch is NULL");
  Require(bytes >= static_cast<size_t>(needed), "bytes is ", bytes, ", but the scratch needs ",
          needed, "; see ", size_function, "()");
}

const char* KeepExplanation(std::string line) {
  Explanation* kept = ThreadOwned<Explanation>::Get();
  if (kept == nullptr) throw std::bad_alloc();
  kept->line = std::move(line);
  return kept->line.c_str();
}

}  // namespace innertile

void innertile_job_work(innertile_job* job) {
  if (job != nullptr) job->queue.DrainAsGuest();
}
