find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

set(INNERTILE_PEERS_DIR ${PROJECT_SOURCE_DIR}/build-peers CACHE PATH "Where bench/run installs peers")
set(conda ${INNERTILE_PEERS_DIR}/conda)
set(ggml ${INNERTILE_PEERS_DIR}/ggml)

add_executable(innertile_bench
  comparison.cpp compiled_suites.cpp dense_suites.cpp main.cpp
  quantized_suites.cpp relayout_suite.cpp report.cpp
  scheduling_suites.cpp scorecard.cpp peers/blas.cpp peers/iree.cpp peers/missing.cpp)
target_include_directories(innertile_bench PRIVATE .)
target_compile_definitions(innertile_bench PRIVATE
  INNERTILE_PEERS_DIR="${INNERTILE_PEERS_DIR}"
  INNERTILE_IREE_WORKER="${CMAKE_CURRENT_SOURCE_DIR}/peers/iree_worker.py")
target_link_libraries(innertile_bench PRIVATE
  innertile_catalogue_real innertile_jit innertile_measure innertile_runtime innertile_tool_common
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# conda-forge's libraries need its C++ library, which is newer than the system's.
set_target_properties(innertile_bench PROPERTIES BUILD_RPATH ${conda}/lib)

# These need their headers, so their sources are compiled, and linted, only when installed.
# The globs make the build notice when that changes.
file(GLOB onednn_library CONFIGURE_DEPENDS ${conda}/lib/libdnnl.so)
if(onednn_library)
  target_sources(innertile_bench PRIVATE peers/onednn.cpp)
  target_compile_definitions(innertile_bench PRIVATE INNERTILE_HAVE_ONEDNN)
  target_include_directories(innertile_bench SYSTEM PRIVATE ${conda}/include)
  target_link_libraries(innertile_bench PRIVATE ${onednn_library})
endif()

file(GLOB libxsmm_library CONFIGURE_DEPENDS ${conda}/lib/libxsmm.so)
if(libxsmm_library)
  target_sources(innertile_bench PRIVATE peers/libxsmm.cpp)
  target_compile_definitions(innertile_bench PRIVATE INNERTILE_HAVE_LIBXSMM)
  target_include_directories(innertile_bench SYSTEM PRIVATE ${conda}/include ${conda}/include/libxsmm)
  target_link_libraries(innertile_bench PRIVATE ${libxsmm_library})
  target_link_options(innertile_bench PRIVATE
    LINKER:--allow-shlib-undefined LINKER:--export-dynamic-symbol=__isoc23_*)
endif()

file(GLOB ggml_libraries CONFIGURE_DEPENDS ${ggml}/lib/libggml-base.so ${ggml}/lib/libggml-cpu.so)
if(ggml_libraries)
  target_sources(innertile_bench PRIVATE peers/ggml.cpp)
  target_compile_definitions(innertile_bench PRIVATE INNERTILE_HAVE_GGML)
  target_include_directories(innertile_bench SYSTEM PRIVATE ${ggml}/include)
  target_link_libraries(innertile_bench PRIVATE ${ggml_libraries})
endif()
