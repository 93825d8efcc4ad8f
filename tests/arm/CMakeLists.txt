# The tests that reach kernels, cross-compiled, and run under qemu as three generations of CPU.
set(INNERTILE_ARM_ROOT /usr/aarch64-linux-gnu CACHE PATH "Where qemu finds the C library")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
include(../support/cross.cmake)

set(shared_cases
  attention/contracts_test.cpp attention/layer.cpp attention/values_test.cpp
  internal/models_test.cpp quantized/experts_test.cpp quantized/in_place_test.cpp
  quantized/layer.cpp quantized/mixture.cpp quantized/packing_test.cpp
  quantized/product_test.cpp quantized/values_test.cpp
  rows/convolution_test.cpp rows/layers.cpp rows/oracles.cpp rows/recurrence_test.cpp
  rows/steps_test.cpp
  api/activation_test.cpp api/complex_test.cpp api/float_mode_test.cpp api/half_precision_test.cpp)
list(TRANSFORM shared_cases PREPEND ${tests}/)

add_library(arm_cases OBJECT ${shared_cases} choices_test.cpp sweep_test.cpp)
target_include_directories(arm_cases PUBLIC ${tests})
target_link_libraries(arm_cases PUBLIC gtest innertile innertile_catalogue_bare innertile_runtime)
target_compile_options(arm_cases PRIVATE -O0)
innertile_precompile(arm_cases <gtest/gtest.h>)
set_source_files_properties(${tests}/attention/layer.cpp ${tests}/rows/oracles.cpp
  ${tests}/api/complex_test.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
add_executable(arm_test ${support})
target_link_libraries(arm_test PRIVATE arm_cases)
innertile_precompile(arm_test <gtest/gtest.h>)

add_executable(multiply_blocks multiply_blocks.c)
target_link_libraries(multiply_blocks PRIVATE innertile)
add_custom_target(arm_tests DEPENDS arm_test multiply_blocks)

# An emulated program cannot start another, as tests in a fresh process do.
set(left_out Process* FloatMode.ThePoolFollowsTheCaller)
# These take minutes here, and add more of the runtime than of the kernels.
option(INNERTILE_EMULATE_ALL "Also run the tests that are slow under qemu" OFF)
if(NOT INNERTILE_EMULATE_ALL)
  list(APPEND left_out Property.* Activation.WhereItCurves* Packing.Adds* Packing.ByLent*
    Experts.A* Experts.Long* Experts.Skewed* Quantized.AnyLayout* Quantized.Threads*
    InPlaceBlocks.Each* InPlaceBlocks.Long* InPlaceBlocks.Rows* InPlace*.Experts* GatheredRows.*
    Attention.More* Attention.Pieces* Attention.TheDeepest* Attention.ValuesThat*
    AttentionBits.Depend* AttentionBits.Ignore* AttentionBits.*However* AttentionCache.EveryLayout*
    AttentionScratch.* ComplexAndTriangles.Across* ComplexAndTriangles.Fractions*
    *Bits.DependOnNoThreads Recurrence.Long* Recurrence.TheDeepest)
  foreach(format i* m* n* t* q1* q2* q3* q5* q6* q8* q4_0)
    list(APPEND left_out
      Quantized.EverySizeBetweenGuards/${format} AttentionCache.KeysAcross*/${format})
  endforeach()
endif()
list(JOIN left_out : filter)
foreach(cpu cortex-a53 neoverse-n1 max)
  add_test(NAME arm.${cpu} COMMAND qemu-aarch64 -L ${INNERTILE_ARM_ROOT} -cpu ${cpu}
    $<TARGET_FILE:arm_test> --gtest_brief=1 --gtest_filter=-${filter})
  set_tests_properties(arm.${cpu} PROPERTIES ENVIRONMENT EMULATED_CPU=${cpu})
endforeach()
