# Parsing headers would otherwise take half of the build. The linter reads each file without these,
# so it still finds a missing include.
function(innertile_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <functional> <memory> <optional> <span> <stdexcept> <string>
    <unordered_map> <variant> <vector> ${ARGN})

  # An upgraded system header keeps its package's date, so Ninja sees no change, but Clang refuses
  # what was compiled from the old one.
  set(compiled ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch)
  if(EXISTS ${compiled})
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -verify-pch ${compiled}
      RESULT_VARIABLE stale OUTPUT_QUIET ERROR_QUIET)
    if(stale)
      file(REMOVE ${compiled})
    endif()
  endif()
endfunction()
