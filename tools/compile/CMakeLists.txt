add_executable(innertile_compile
  catalogue_command.cpp destination.cpp header.cpp main.cpp problem_command.cpp)
set_target_properties(innertile_compile PROPERTIES OUTPUT_NAME innertile-compile)
target_link_libraries(innertile_compile PRIVATE
  innertile_codegen innertile_io innertile_runtime innertile_tool_common CLI11::CLI11 fmt::fmt LLVM)
innertile_precompile(innertile_compile <CLI/CLI.hpp> <fmt/format.h>)
