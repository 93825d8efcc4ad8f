find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

set(INNERTILE_PEERS_DIR ${PROJECT_SOURCE_DIR}/build-peers CACHE PATH "Where bench/run installs peers")
set(conda ${INNERTILE_PEERS_DIR}/conda)
set(ggml ${INNERTILE_PEERS_DIR}/ggml)

add_executable(innertile_bench
  attention_suites.cpp baseline.cpp comparison.cpp compiled_suites.cpp cost_model_suite.cpp
  dense_suites.cpp internals.cpp main.cpp quantized_suites.cpp recurrent_suites.cpp replay_suite.cpp
  report.cpp scheduling_suites.cpp scorecard.cpp sweep.cpp token_suite.cpp
  peers/blas.cpp peers/iree.cpp peers/missing.cpp)
target_include_directories(innertile_bench PRIVATE .)
target_compile_definitions(innertile_bench PRIVATE
  INNERTILE_PEERS_DIR="${INNERTILE_PEERS_DIR}"
  INNERTILE_IREE_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/peers/iree_worker.py")
target_link_libraries(innertile_bench PRIVATE
  innertile_catalogue_real innertile_jit innertile_replay innertile_tool_common
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# conda-forge's libraries need its C++ library, which is newer than the system's.
set_target_properties(innertile_bench PROPERTIES BUILD_RPATH ${conda}/lib)

# A peer that needs its headers is compiled, and linted, only when installed. The glob makes the
# build notice when that changes.
function(innertile_peer name prefix)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "LIBRARIES;INCLUDES;LINK_OPTIONS")
  list(TRANSFORM arg_LIBRARIES PREPEND ${prefix}/lib/)
  file(GLOB libraries CONFIGURE_DEPENDS ${arg_LIBRARIES})
  if(NOT libraries)
    return()
  endif()
  string(TOUPPER ${name} macro)
  target_sources(innertile_bench PRIVATE peers/${name}.cpp)
  target_compile_definitions(innertile_bench PRIVATE INNERTILE_HAVE_${macro})
  target_include_directories(innertile_bench SYSTEM PRIVATE ${prefix}/include ${arg_INCLUDES})
  target_link_libraries(innertile_bench PRIVATE ${libraries})
  target_link_options(innertile_bench PRIVATE ${arg_LINK_OPTIONS})
endfunction()

innertile_peer(onednn ${conda} LIBRARIES libdnnl.so)
innertile_peer(libxsmm ${conda} LIBRARIES libxsmm.so INCLUDES ${conda}/include/libxsmm
  LINK_OPTIONS LINKER:--allow-shlib-undefined LINKER:--export-dynamic-symbol=__isoc23_*)
innertile_peer(ggml ${ggml} LIBRARIES libggml-base.so libggml-cpu.so)
