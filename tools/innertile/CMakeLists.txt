add_executable(innertile_cli
  explain_command.cpp info_command.cpp main.cpp operation.cpp trace_command.cpp trace_summary.cpp
  bench/bench_command.cpp bench/bench_layers.cpp bench/bench_report.cpp
  matmul/column_values.cpp matmul/matmul.cpp matmul/matmul_command.cpp matmul/operand.cpp
  matmul/product_layout.cpp matmul/product_types.cpp ${INNERTILE_SYSTEM}/start.cpp)
set_target_properties(innertile_cli PROPERTIES OUTPUT_NAME innertile)
target_link_libraries(innertile_cli PRIVATE
  innertile innertile_io innertile_measure innertile_runtime innertile_tally innertile_tool_common
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
if(WIN32)
  target_link_options(innertile_cli PRIVATE -municode)
endif()
innertile_precompile(innertile_cli <CLI/CLI.hpp> <fmt/format.h>)

add_subdirectory(run)
