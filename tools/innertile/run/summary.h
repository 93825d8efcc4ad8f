// Tells the user what Innertile did in a run, what it saw and did not serve, and what to try next.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_SUMMARY_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_SUMMARY_H_

#include <string>

#include "innertile/run/preload.h"

namespace innertile::tools {

// The text is whole lines, each of which starts with "innertile: ".
std::string SummaryOf(const PreloadedRun& run);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_SUMMARY_H_
