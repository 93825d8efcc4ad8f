# The library's tests, cross-compiled, and run under Wine. The Python files here run under pytest.
include(../support/cross.cmake)

file(GLOB cases CONFIGURE_DEPENDS *_test.cpp
  ${tests}/api/*.cpp ${tests}/attention/*.cpp ${tests}/quantized/*.cpp ${tests}/rows/*.cpp)
# The first three are about Linux's signals, limits and fork. The last needs RapidCheck's library.
list(FILTER cases EXCLUDE REGEX "/api/(amx|memory|pool|property)_test")
add_library(windows_cases OBJECT ${cases})
target_include_directories(windows_cases PUBLIC ${tests})
target_link_libraries(windows_cases PUBLIC gtest innertile innertile_platform)
target_compile_options(windows_cases PRIVATE -O0)
innertile_precompile(windows_cases <gtest/gtest.h>)
set_source_files_properties(${tests}/attention/layer.cpp ${tests}/rows/oracles.cpp
  ${tests}/api/complex_test.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
add_executable(windows_test ${support})
target_link_libraries(windows_test PRIVATE windows_cases)
innertile_precompile(windows_test <gtest/gtest.h>)

add_test(NAME windows COMMAND windows_test --gtest_brief=1)
