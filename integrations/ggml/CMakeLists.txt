add_library(ggml-innertile SHARED
  attention.cpp budget.cpp buffer.cpp copies.cpp crew.cpp devices.cpp graph.cpp hooks.cpp host.cpp
  library.cpp matrices.cpp multiplier.cpp notice.cpp operations.cpp pages.cpp placement.cpp
  plugin.cpp probe.cpp product.cpp self_check.cpp shared_activations.cpp skipped_slots.cpp
  tensor.cpp trial.cpp weight.cpp)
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
