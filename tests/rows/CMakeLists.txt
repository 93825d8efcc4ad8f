innertile_add_suite(rows
  convolution_test.cpp
  cpp_test.cpp
  errors_test.cpp
  layers.cpp
  oracles.cpp
  recurrence_test.cpp
  reports_test.cpp
  steps_test.cpp)
# The oracles take most of this suite's time.
set_source_files_properties(oracles.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
