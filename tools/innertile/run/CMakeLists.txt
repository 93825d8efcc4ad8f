target_sources(innertile_cli PRIVATE
  compare_command.cpp llama_bench.cpp profile_table.cpp run_command.cpp summary.cpp)
add_subdirectory(${INNERTILE_SYSTEM})
