# What workers take from the process. No target's kernels change that, so this runs once.
add_executable(workers_test workers_test.cpp)
target_link_libraries(workers_test PRIVATE innertile innertile_test_support ${CMAKE_DL_LIBS})
target_compile_options(workers_test PRIVATE -O0)
set_target_properties(workers_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME workers COMMAND workers_test --gtest_brief=1)
