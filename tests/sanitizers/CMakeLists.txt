# Instrumented copies of the code that runs in users' processes. They link the catalogue and the
# test objects that are already built: no sanitizer sees into generated code, but guard pages do.

# An object library of the sources of other targets, compiled with further flags.
function(innertile_instrumented_copy name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "OF;FLAGS")
  add_library(${name} OBJECT)
  foreach(original ${arg_OF})
    get_target_property(folder ${original} SOURCE_DIR)
    get_target_property(sources ${original} SOURCES)
    list(TRANSFORM sources PREPEND ${folder}/)
    target_sources(${name} PRIVATE ${sources})
    target_include_directories(${name} PUBLIC $<TARGET_PROPERTY:${original},INCLUDE_DIRECTORIES>)
    target_compile_definitions(${name} PRIVATE $<TARGET_PROPERTY:${original},COMPILE_DEFINITIONS>)
  endforeach()
  target_compile_options(${name} PUBLIC -O0 -gline-tables-only -fno-sanitize-recover=all ${arg_FLAGS})
  innertile_precompile(${name})
  # clang-tidy sees the originals.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# The checks of the standard library catch an index that stays inside its struct. Generated
# functions carry no type for UBSan to read.
set(address_flags -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=function
  -D_GLIBCXX_ASSERTIONS)
set(address_flags ${address_flags} PARENT_SCOPE)
innertile_instrumented_copy(address_objects FLAGS ${address_flags}
  OF innertile innertile_api innertile_runtime innertile_platform innertile_plan innertile_model)
innertile_instrumented_copy(thread_objects FLAGS -fsanitize=thread
  OF innertile innertile_api innertile_runtime innertile_platform)

# A shared library keeps its own, instrumented, copy of each inline function.
function(innertile_sanitized_suite sanitizer link_flag filter)
  add_library(innertile_${sanitizer} SHARED)
  target_link_libraries(innertile_${sanitizer}
    PRIVATE ${sanitizer}_objects innertile_plan innertile_catalogue_real)
  target_link_options(innertile_${sanitizer}
    PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map
    PUBLIC ${link_flag})
  add_executable(${sanitizer}_test)
  target_link_libraries(${sanitizer}_test PRIVATE
    api_test_objects attention_test_objects quantized_test_objects rows_test_objects
    innertile_test_support innertile_${sanitizer})
  set_target_properties(innertile_${sanitizer} ${sanitizer}_test PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME sanitizers.${sanitizer}
    COMMAND ${sanitizer}_test --gtest_brief=1 --gtest_filter=${filter})
  # With a larger quarantine, half of the time goes to faulting in fresh pages.
  set_tests_properties(sanitizers.${sanitizer} PROPERTIES
    ENVIRONMENT "RC_PARAMS=seed=2 max_success=200;ASAN_OPTIONS=quarantine_size_mb=16")
endfunction()

# Left out for time: sweeps that guard pages already watch, and the repeats of a test for types and
# formats that take the same path through the runtime.
string(JOIN : repeats TileEdges.* Epilogue.Every* CallersThreads.AJobsSize* Experts.*/*f16
  */f16_f16_f16 */i16_i16_i32 */u8_i8_i32 */f64_f64_f64 */iq* */q2_k */q3_k */q5_*
  */tq* */q1_0 */q2_0 *f8_e4m3* AttentionCache.Keys* AttentionBits.*/bf16 AttentionBits.*/q4_1)
innertile_sanitized_suite(address -fsanitize=address,undefined -${repeats})
string(JOIN : threaded Threads.Callers* Threads.TheDefault* CallersThreads.EveryWay*/f32*
  ParallelFor.* Plans.* LastError.* Explanations.* Packed.ByAnyThreads/f32* ProcessVerbose.*
  ProcessTrace.* Quantized.Threads*/q4_k Experts.Skewed*/q4_k Property.AnyLayer*
  AttentionBits.DependOn*/f16 AttentionScratch.OfAJob* ComplexAndTriangles.Fractions*
  *Bits.DependOnNoThreads)
innertile_sanitized_suite(thread -fsanitize=thread ${threaded})

add_executable(scheduler_test
  scheduler_test.cpp crew_test.cpp ${PROJECT_SOURCE_DIR}/integrations/ggml/graph/crew.cpp)
target_link_libraries(scheduler_test
  PRIVATE thread_objects innertile_plan innertile_catalogue_real GTest::gtest_main)
target_include_directories(scheduler_test PRIVATE .. ${PROJECT_SOURCE_DIR}/integrations)
target_link_options(scheduler_test PRIVATE -fsanitize=thread)
set_target_properties(scheduler_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME sanitizers.scheduler COMMAND scheduler_test --gtest_brief=1)
