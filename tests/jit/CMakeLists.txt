add_executable(jit_test jit_test.cpp static_shapes_test.cpp stored_object_test.cpp threads_test.cpp
  stored/descriptor_version_1_${CMAKE_SYSTEM_PROCESSOR}.o)
target_link_libraries(jit_test PRIVATE innertile_jit innertile_test_support)
target_include_directories(jit_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(jit_test PRIVATE -O0)
set_target_properties(jit_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME jit COMMAND jit_test --gtest_brief=1)

innertile_add_program(example_jit ${examples}/compiled/jit.c "17 1 / 26 0")
target_link_libraries(example_jit PRIVATE innertile_jit)
