add_library(innertile_blas SHARED exports.cpp host_threads.cpp multiply.cpp report.cpp)
target_link_libraries(innertile_blas PRIVATE innertile)
target_link_options(innertile_blas PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_sources(innertile_blas PRIVATE host_libraries.cpp)
target_link_libraries(innertile_blas PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(products innertile_blas)
