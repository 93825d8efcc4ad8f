# The rest of this folder is pytest's.
add_library(ggml_mocks MODULE mocks.cpp)
target_link_libraries(ggml_mocks PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ggml_mocks PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
