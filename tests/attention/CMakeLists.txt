innertile_add_suite(attention
  contracts_test.cpp
  cpp_test.cpp
  errors_test.cpp
  layer.cpp
  values_test.cpp)
# The oracle takes most of this suite's time.
set_source_files_properties(layer.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
