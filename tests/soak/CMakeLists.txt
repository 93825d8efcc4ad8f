# The soak borrows the suites' objects, without their tests and their main().
add_library(soak_objects OBJECT soak.cpp)
target_link_libraries(soak_objects PUBLIC innertile_test_support innertile_model)
target_compile_options(soak_objects PRIVATE -O0)

foreach(variant "" _portable)
  add_executable(soak${variant}_test
    "$<FILTER:$<TARGET_OBJECTS:innertile_test_support>,EXCLUDE,/main\\.cpp>"
    "$<FILTER:$<TARGET_OBJECTS:quantized_test_objects>,EXCLUDE,_test\\.cpp>")
  target_link_libraries(soak${variant}_test PRIVATE soak_objects innertile${variant})
  set_target_properties(soak${variant}_test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
add_test(NAME soak COMMAND soak_test 3 1)
