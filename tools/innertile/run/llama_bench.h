// What `innertile compare` knows of llama-bench, which times its own tests.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_LLAMA_BENCH_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_LLAMA_BENCH_H_

#include <string>
#include <vector>

#include "measure/table.h"

namespace innertile::tools {

// It may follow another program, such as taskset.
bool RunsLlamaBench(const std::vector<std::string>& command);

// Each text is what one turn printed with `-o jsonl`. The table has a row for each test.
measure::Table TableOfLlamaBench(const std::vector<std::string>& without,
                                 const std::vector<std::string>& with);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_LLAMA_BENCH_H_
