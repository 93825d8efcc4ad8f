add_library(innertile_blas SHARED
  exports.cpp host_libraries.cpp host_threads.cpp lender.cpp lines.cpp multiply.cpp
  report.cpp route.cpp)
target_link_libraries(innertile_blas PRIVATE innertile innertile_tally ${CMAKE_DL_LIBS})
innertile_exports(innertile_blas ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(products innertile_blas)
