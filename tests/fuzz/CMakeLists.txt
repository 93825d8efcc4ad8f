# libFuzzer targets, under AddressSanitizer and UBSan. tests/cli/test_fuzzers.py seeds and runs them.
function(innertile_fuzzers prefix)
  innertile_instrumented_copy(${prefix}_objects
    FLAGS ${address_flags} -fsanitize=fuzzer-no-link ${ARGN} OF innertile_io innertile_tool_common)
  foreach(name arguments gguf npy)
    add_executable(${prefix}_${name} ${name}.cpp)
    target_link_libraries(${prefix}_${name} PRIVATE ${prefix}_objects innertile_plan fmt::fmt)
    target_link_options(${prefix}_${name} PRIVATE -fsanitize=address,undefined,fuzzer)
    set_target_properties(${prefix}_${name} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
endfunction()

# The tests take copies that build quickly, and `make fuzz` copies that run quickly.
innertile_fuzzers(fuzz)
innertile_fuzzers(long_fuzz -O2)
set(long_fuzzers long_fuzz_arguments long_fuzz_gguf long_fuzz_npy)
set_target_properties(long_fuzz_objects ${long_fuzzers} PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
add_custom_target(long_fuzzers DEPENDS ${long_fuzzers})
