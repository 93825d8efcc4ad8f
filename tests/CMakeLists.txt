find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Linked to no library: each test program chooses one.
add_library(innertile_test_support OBJECT
  support/case.cpp
  support/contracts.cpp
  support/dequantize.cpp
  support/element.cpp
  support/guarded_buffer.cpp
  support/heads.cpp
  support/linux/process.cpp
  support/linux/reservation.cpp
  support/main.cpp
  support/oracle.cpp
  support/process.cpp
  support/product.cpp
  support/tensor.cpp
  support/ways.cpp)
target_include_directories(innertile_test_support
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(innertile_test_support PUBLIC GTest::gtest Threads::Threads)
innertile_precompile(innertile_test_support <gtest/gtest.h>)

# One target for each set of features.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(INNERTILE_TESTED_TARGETS cortex-a53 neoverse-n1 apple-m1 neoverse-v2)
else()
  set(INNERTILE_TESTED_TARGETS
    x86-64 haswell alderlake skylake-avx512 cascadelake znver5 sapphirerapids)
endif()

# Compiles black-box tests once and links them twice: NAME_test with the real library, and
# NAME_portable_test with the one whose intrinsics are portable models. Each target's ctest entry
# runs the first where the CPU can, and else the second. With INSIDE, the library's own objects are
# linked in, so that the tests can reach past its interface.
function(innertile_add_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg INSIDE "" "")
  add_library(${name}_test_objects OBJECT ${arg_UNPARSED_ARGUMENTS})
  if(arg_INSIDE)
    target_link_libraries(${name}_test_objects PUBLIC innertile_runtime)
  endif()
  target_link_libraries(${name}_test_objects PUBLIC innertile_test_support rapidcheck)
  # The tests only describe cases. Their time goes to the library and the oracle.
  target_compile_options(${name}_test_objects PRIVATE -O0)
  innertile_precompile(${name}_test_objects <gtest/gtest.h>)

  foreach(variant "" _portable)
    set(program ${name}${variant}_test)
    add_executable(${program})
    target_link_libraries(${program} PRIVATE ${name}_test_objects innertile_test_support)
    if(arg_INSIDE)
      target_sources(${program} PRIVATE $<TARGET_OBJECTS:innertile${variant}>)
      target_link_libraries(${program} PRIVATE
        innertile_api innertile_catalogue$<IF:$<BOOL:${variant}>,_portable,_real>)
    else()
      target_link_libraries(${program} PRIVATE innertile${variant})
    endif()
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()

  foreach(target ${INNERTILE_TESTED_TARGETS})
    add_test(NAME ${name}.${target} COMMAND ${PROJECT_SOURCE_DIR}/tests/support/real-or-model
      $<TARGET_FILE:${name}_test> $<TARGET_FILE:${name}_portable_test>)
    set_tests_properties(${name}.${target} PROPERTIES
      ENVIRONMENT "INNERTILE_TARGET=${target};RC_PARAMS=seed=1 max_success=400")
  endforeach()
endfunction()

innertile_add_suite(api
  api/accumulation_test.cpp
  api/activation_test.cpp
  api/amx_test.cpp
  api/batch_test.cpp
  api/cache_blocks_test.cpp
  api/callers_threads_test.cpp
  api/complex_test.cpp
  api/cpp_test.cpp
  api/earlier_structs_test.cpp
  api/environment_test.cpp
  api/epilogue_test.cpp
  api/errors_test.cpp
  api/float_mode_test.cpp
  api/half_precision_test.cpp
  api/matrix_steps_test.cpp
  api/memory_test.cpp
  api/overlap_test.cpp
  api/plan_test.cpp
  api/pool_test.cpp
  api/property_test.cpp
  api/shared_operands_test.cpp
  api/stack_test.cpp
  api/strides_test.cpp
  api/threads_test.cpp
  api/tile_edges_test.cpp
  api/types_test.cpp
  api/weights_test.cpp)
# It holds its own oracle.
set_source_files_properties(api/complex_test.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

# A program that uses the library as any user's would, and must print `output`.
function(innertile_add_program name source output)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE innertile Threads::Threads)
  target_compile_options(${name} PRIVATE -pedantic-errors)
  set_target_properties(${name} PROPERTIES
    C_STANDARD 99 C_EXTENSIONS OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "^${output}\n$")
endfunction()

set(examples ${PROJECT_SOURCE_DIR}/examples)
innertile_add_program(c99_test api/c99_test.c "Innertile ${PROJECT_VERSION} gives 1979")
innertile_add_program(example_multiply ${examples}/multiply.c "17 1 / 26 0")
innertile_add_program(example_packed_weights ${examples}/packed_weights.cpp "129\n129")
innertile_add_program(example_own_threads ${examples}/own_threads.cpp "-10500")

add_subdirectory(attention)
add_subdirectory(internal)
add_subdirectory(jit)
add_subdirectory(quantized)
add_subdirectory(rows)
add_subdirectory(soak)
add_subdirectory(threads)
add_subdirectory(sanitizers)
add_subdirectory(fuzz)
