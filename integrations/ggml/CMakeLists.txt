# abi/ learns the host's ggml, checks/ tries it at load, weights/ decides where weights lie, nodes/
# computes each kind of node, and graph/ plans and walks graphs.
add_library(ggml-innertile SHARED
  notice.cpp plugin.cpp ${INNERTILE_SYSTEM}/entry.cpp ${INNERTILE_SYSTEM}/pages.cpp
  abi/array.cpp abi/backend.cpp abi/hooks.cpp abi/host.cpp abi/library.cpp abi/listing.cpp
  abi/operations.cpp abi/probe.cpp abi/slots.cpp abi/tensor.cpp abi/trial.cpp
  checks/comparison.cpp checks/row_checks.cpp checks/self_check.cpp
  graph/accounts.cpp graph/crew.cpp graph/dataflow.cpp graph/devices.cpp graph/joins.cpp
  graph/node_hook.cpp graph/piece.cpp graph/plan.cpp graph/walker.cpp
  nodes/angles.cpp nodes/attention.cpp nodes/chain.cpp nodes/convolution.cpp nodes/moves.cpp
  nodes/multiplier.cpp nodes/product.cpp nodes/ranking.cpp nodes/recurrence.cpp
  nodes/skipped_slots.cpp nodes/work.cpp
  weights/budget.cpp weights/buffer.cpp weights/copies.cpp weights/matrices.cpp
  weights/placement.cpp weights/weight.cpp)
target_link_libraries(ggml-innertile PRIVATE innertile innertile_tally ${CMAKE_DL_LIBS})
innertile_precompile(ggml-innertile <chrono> <map> <mutex>)
innertile_exports(ggml-innertile ${CMAKE_CURRENT_SOURCE_DIR}/linux/exports.map)
target_link_options(ggml-innertile PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,defs>
  $<$<PLATFORM_ID:Windows>:LINKER:--delayload=innertile.dll>)
add_dependencies(products ggml-innertile)

if(INNERTILE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/ggml tests)
endif()
