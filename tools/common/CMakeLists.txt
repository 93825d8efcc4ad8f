# innertile-compile runs before libinnertile exists, so this must not link it.
add_library(innertile_tool_common STATIC arguments.cpp named_problem.cpp text.cpp)
target_include_directories(innertile_tool_common PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(innertile_tool_common PUBLIC innertile_plan PRIVATE fmt::fmt)
