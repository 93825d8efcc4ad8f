// The C header that goes with a compiled problem.
#ifndef INNERTILE_TOOLS_COMPILE_HEADER_H_
#define INNERTILE_TOOLS_COMPILE_HEADER_H_

#include <string>

#include "codegen/compiled/compile_problem.h"

namespace innertile::tools {

// Throws std::runtime_error unless C and C++ programs can both declare a function of this name.
void CheckSymbolName(const std::string& name);

std::string HeaderText(const CompiledProblem& problem, const std::string& name,
                       const CompiledModule& compiled);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_COMPILE_HEADER_H_
