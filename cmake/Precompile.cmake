# Parsing headers would otherwise take half of the build. The linter reads each file without these,
# so it still finds a missing include.
function(innertile_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <atomic> <functional> <memory> <optional> <span> <stdexcept> <string>
    <unordered_map> <variant> <vector> ${ARGN})

  innertile_drop_if_stale(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/cmake_pch.hxx.pch)
endfunction()

# An upgraded system header keeps its package's date, so Ninja sees no change, but Clang refuses what
# was compiled from the old one. The time of the file's last change of status shows the upgrade.
function(innertile_drop_if_stale compiled)
  if(NOT EXISTS ${compiled})
    return()
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -module-file-info ${compiled}
    OUTPUT_VARIABLE info ERROR_QUIET)
  string(REGEX MATCHALL "Input file: [^\n]* \\[System\\]" headers "${info}")
  list(TRANSFORM headers REPLACE "^Input file: (.*) \\[System\\]$" "\\1")
  if(headers)
    execute_process(COMMAND find ${headers} -cnewer ${compiled} -print -quit
      OUTPUT_VARIABLE upgraded RESULT_VARIABLE missing ERROR_QUIET)
  endif()
  # Another Clang's file cannot be listed at all.
  if(NOT headers OR upgraded OR missing)
    file(REMOVE ${compiled})
  endif()
endfunction()
