// `innertile bench --report`: one Markdown page that says whether this CPU gives right results, and
// how fast, for anyone to send to those who lack such a CPU.
#ifndef INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_REPORT_H_
#define INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_REPORT_H_

#include <functional>

namespace innertile::tools {

// `print_speeds` ends the page. Throws std::runtime_error after it, if a check failed.
void PrintReport(const std::function<void()>& print_speeds);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_REPORT_H_
