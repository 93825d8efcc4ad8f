function(innertile_python_module target)
  set(sources
    array_attention.cpp array_input.cpp array_recurrent.cpp arrays.cpp attention.cpp dequantize.cpp
    heads.cpp k_quants.cpp module.cpp products.cpp promotion.cpp recurrent.cpp result.cpp
    torch_attention.cpp torch_linear.cpp torch_recurrent.cpp torch_tensor.cpp weights.cpp)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/core/)
  # STABLE_ABI counts only from Python 3.12 on, and where there is a Python::SABIModule.
  nanobind_add_module(${target} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
  target_link_libraries(${target} PRIVATE innertile innertile_python_system Python::NumPy)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _core)
  innertile_guest(${target})
endfunction()

add_library(innertile_python_system OBJECT EXCLUDE_FROM_ALL ${INNERTILE_SYSTEM}/system.cpp)
target_include_directories(innertile_python_system PRIVATE ..)

include(${INNERTILE_SYSTEM}/Package.cmake)
