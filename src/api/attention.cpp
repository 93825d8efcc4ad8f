// The entry points for attention.
#include "api/checked_attention.h"
#include "api/entry_points.h"

using Entry = innertile::EntryPoints<innertile::CheckedAttention>;

innertile_status innertile_attention(const innertile_attention_problem* problem) {
  return Entry::Run(problem);
}

innertile_status innertile_attention_explain(const innertile_attention_problem* problem,
                                             const char** text) {
  return Entry::Explain(problem, text);
}

innertile_status innertile_attention_job_size(const innertile_attention_problem* problem,
                                              size_t* bytes) {
  return Entry::JobSize(problem, bytes);
}

innertile_status innertile_attention_job_prepare(const innertile_attention_problem* problem,
                                                 void* scratch, size_t bytes, innertile_job** job) {
  return Entry::PrepareJob(problem, scratch, bytes, job, "innertile_attention_job_size");
}
