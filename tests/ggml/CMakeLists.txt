# The rest of this folder is pytest's.
find_package(GTest REQUIRED)
set(plugin ${PROJECT_SOURCE_DIR}/integrations/ggml)
add_executable(ggml_free_memory_test free_memory_test.cpp ${plugin}/free_memory.cpp)
target_include_directories(ggml_free_memory_test PRIVATE ${plugin})
target_link_libraries(ggml_free_memory_test PRIVATE GTest::gtest_main)
target_compile_options(ggml_free_memory_test PRIVATE -O0)
set_target_properties(ggml_free_memory_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(ggml_mocks MODULE mocks.cpp)
target_link_libraries(ggml_mocks PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ggml_mocks PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# This folder is added from integrations/, where ctest does not look.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL add_test NAME ggml.free_memory COMMAND ggml_free_memory_test --gtest_brief=1)
