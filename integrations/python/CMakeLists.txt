function(innertile_python_module target)
  set(sources
    module.cpp weights.cpp
    arrays/array.cpp arrays/attention.cpp arrays/input.cpp arrays/products.cpp arrays/promotion.cpp
    arrays/recurrent.cpp arrays/result.cpp
    formats/dequantize.cpp formats/k_quants.cpp
    shapes/attention.cpp shapes/heads.cpp shapes/recurrent.cpp
    torch/attention.cpp torch/linear.cpp torch/recurrent.cpp torch/tensor.cpp)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/core/)
  # STABLE_ABI counts only from Python 3.12 on, and where there is a Python::SABIModule.
  nanobind_add_module(${target} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  target_link_libraries(${target} PRIVATE innertile innertile_python_system Python::NumPy)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/integrations)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _core)
  innertile_guest(${target})
endfunction()

add_library(innertile_python_system OBJECT EXCLUDE_FROM_ALL ${INNERTILE_SYSTEM}/system.cpp)
target_include_directories(innertile_python_system PRIVATE ..)

include(${INNERTILE_SYSTEM}/Package.cmake)
