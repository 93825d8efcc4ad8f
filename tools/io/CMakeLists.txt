add_library(innertile_io STATIC
  array.cpp
  foreign_file.cpp
  ggml_types.cpp
  gguf.cpp
  gguf_header.cpp
  input_file.cpp
  npy.cpp
  npy_header.cpp
  ${INNERTILE_SYSTEM}/input_file.cpp
  ${INNERTILE_SYSTEM}/output_file.cpp)
target_include_directories(innertile_io PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(innertile_io PUBLIC innertile_model PRIVATE innertile_platform fmt::fmt)
