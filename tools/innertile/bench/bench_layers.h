// The tables of `innertile bench` for attention and for the recurrent layers.
#ifndef INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_LAYERS_H_
#define INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_LAYERS_H_

#include <optional>
#include <string>
#include <vector>

#include "common/arguments.h"
#include "innertile/operation.h"
#include "measure/table.h"

namespace innertile::tools {

// With no types or no shape, the operation has its own.
void MeasureLayers(const Operation& operation, std::vector<std::string> types,
                   const std::optional<Shape>& shape, int threads, measure::Table& table);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_BENCH_BENCH_LAYERS_H_
