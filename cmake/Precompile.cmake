# Parsing headers would otherwise take half of the build. The linter reads each file without these,
# so it still finds a missing include.
function(innertile_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <functional> <memory> <optional> <span> <stdexcept> <string>
    <unordered_map> <variant> <vector> ${ARGN})
endfunction()
