// How much more memory this process can take.
#ifndef INNERTILE_INTEGRATIONS_GGML_FREE_MEMORY_H_
#define INNERTILE_INTEGRATIONS_GGML_FREE_MEMORY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace innertile::ggml {

// What is left for copies once the model that is loading, and the files that the process has in
// use, are wholly in RAM. It is the least that the machine, the cgroups and the limit on address
// space leave, and huge where none says. `root` stands before /proc and /sys.
int64_t SpareMemory(const std::string& root);

// The bytes that the process has locked in RAM.
int64_t LockedMemory();

// Such as "4096", "512M" or "1.5 GiB". Every unit is a power of 1024.
std::optional<int64_t> ParseBytes(std::string_view text);

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_FREE_MEMORY_H_
