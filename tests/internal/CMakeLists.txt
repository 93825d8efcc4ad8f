# What no public call can reach: other machines, and the lists of chunks.
add_executable(internal_test
  host_test.cpp interleaving_test.cpp many_threads_test.cpp models_test.cpp placement_test.cpp
  planner_test.cpp self_check_test.cpp spare_memory_test.cpp)
target_link_options(internal_test PRIVATE LINKER:--wrap=syscall)
target_link_libraries(internal_test PRIVATE
  innertile_catalogue_bare innertile_replay innertile_runtime GTest::gtest_main)
target_include_directories(internal_test PRIVATE ..)
target_compile_options(internal_test PRIVATE -O0)
set_target_properties(internal_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME internal COMMAND internal_test --gtest_brief=1)

# Plans that lost can be run only from inside the library.
innertile_add_suite(every_plan INSIDE every_plan_test.cpp ../quantized/layer.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # These differ from sapphirerapids only in their choices for f16 and for bf16.
  foreach(target graniterapids sapphirerapids-noamx)
    add_test(NAME every_plan.${target} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/real-or-model
      $<TARGET_FILE:every_plan_test> $<TARGET_FILE:every_plan_portable_test>)
    set_tests_properties(every_plan.${target} PROPERTIES ENVIRONMENT INNERTILE_TARGET=${target})
  endforeach()
endif()
