# innertile-compile runs before libinnertile exists, so this must not link it.
add_library(innertile_tool_common STATIC arguments.cpp text.cpp)
target_include_directories(innertile_tool_common PUBLIC
  ${PROJECT_SOURCE_DIR}/tools ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(innertile_tool_common PRIVATE innertile_model fmt::fmt)
