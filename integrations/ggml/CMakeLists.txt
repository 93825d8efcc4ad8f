# abi/ learns the host's ggml, weights/ decides where weights lie, and graph/ computes nodes.
add_library(ggml-innertile SHARED
  notice.cpp plugin.cpp self_check.cpp
  abi/hooks.cpp abi/host.cpp abi/library.cpp abi/operations.cpp abi/probe.cpp abi/tensor.cpp
  abi/trial.cpp
  graph/attention.cpp graph/crew.cpp graph/devices.cpp graph/graph.cpp graph/multiplier.cpp
  graph/product.cpp graph/shared_activations.cpp graph/skipped_slots.cpp
  weights/budget.cpp weights/buffer.cpp weights/copies.cpp weights/matrices.cpp weights/pages.cpp
  weights/placement.cpp weights/weight.cpp)
target_link_libraries(ggml-innertile PRIVATE innertile innertile_tally ${CMAKE_DL_LIBS})
innertile_precompile(ggml-innertile <chrono> <map> <mutex>)
# ggml keeps pointers into the plug-in even after it has closed it.
target_link_options(ggml-innertile PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-z,nodelete LINKER:-z,defs)
add_dependencies(products ggml-innertile)

if(INNERTILE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/ggml tests)
endif()
