add_executable(innertile_cli
  bench_command.cpp
  bench_report.cpp
  column_values.cpp
  compare_command.cpp
  explain_command.cpp
  info_command.cpp
  llama_bench.cpp
  main.cpp
  matmul.cpp
  matmul_command.cpp
  operand.cpp
  preload.cpp
  product_layout.cpp
  product_types.cpp
  run_child.cpp
  run_command.cpp
  run_summary.cpp
  trace_command.cpp
  trace_summary.cpp)
set_target_properties(innertile_cli PROPERTIES OUTPUT_NAME innertile)
target_link_libraries(innertile_cli PRIVATE
  innertile innertile_io innertile_measure innertile_runtime innertile_tally innertile_tool_common
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
innertile_precompile(innertile_cli <CLI/CLI.hpp> <fmt/format.h>)

# What `innertile run` preloads beside the drop-ins, to count calls.
add_library(innertile_run SHARED run_counter.cpp)
target_link_libraries(innertile_run PRIVATE innertile innertile_tally ${CMAKE_DL_LIBS})
add_dependencies(innertile_cli innertile_run)
