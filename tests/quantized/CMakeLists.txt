# The Python tests in this folder run under pytest, with the gguf package as their oracle.
innertile_add_suite(quantized
  activation_cache_test.cpp
  cpp_test.cpp
  experts_test.cpp
  in_place_test.cpp
  layer.cpp
  mixture.cpp
  packing_test.cpp
  product_test.cpp
  values_test.cpp)
