// What the entry points for products and for attention share: jobs in the caller's scratch, and
// the text of an explanation.
#ifndef INNERTILE_API_JOB_H_
#define INNERTILE_API_JOB_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "api/error.h"
#include "runtime/threads/chunk_queue.h"

// Each kind of job begins with this.
struct innertile_job {  // NOLINT(readability-identifier-naming)
  innertile::ChunkQueue queue;
};

namespace innertile {

// The bytes that a job needs: some to align the scratch, the job itself, and its work.
template <typename Kind>
int64_t JobBytes(int64_t work_bytes) {
  return kCacheLine + RoundUp(sizeof(Kind), kCacheLine) + work_bytes;
}

template <typename Kind>
std::byte* WorkBytesOf(Kind* job) {
  return reinterpret_cast<std::byte*>(job) + RoundUp(sizeof(Kind), kCacheLine);
}

void RequireScratch(const void* scratch, size_t bytes, int64_t needed,
                    std::string_view size_function);

// The text stays valid until this thread's next explanation.
const char* KeepExplanation(std::string line);

}  // namespace innertile

#endif  // INNERTILE_API_JOB_H_
