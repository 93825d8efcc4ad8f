// The user's limit on the memory for packed weights, over all models of the process.
#ifndef INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUDGET_H_
#define INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace innertile::ggml {

// The bytes that living models have been granted, whether or not their weights are packed now.
inline std::atomic<int64_t> bytes_granted = 0;

// INNERTILE_GGML_BUDGET, such as "4096", "512M" or "1.5 GiB". Empty if it is unset or no size.
std::optional<int64_t> Budget();

std::string MiB(int64_t bytes);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_WEIGHTS_BUDGET_H_
