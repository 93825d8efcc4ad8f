# The install component `compiler`: all that has LLVM in it or needs it.
if(SKBUILD)
  return()
endif()

include(GNUInstallDirs)
innertile_search_path(innertile_jit $ORIGIN)
innertile_search_path(innertile_compile ${LLVM_LIBRARY_DIR})
install(TARGETS innertile_compile innertile_jit COMPONENT compiler)
install(FILES include/innertile/innertile_jit.h include/innertile/innertile_jit.hpp
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/innertile COMPONENT compiler)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/innertile)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_BINDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/innertile OUTPUT_VARIABLE package_to_bin)
configure_file(cmake/innertile-compiler.cmake.in innertile-compiler.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/innertile-compiler.cmake
  DESTINATION ${package_folder} COMPONENT compiler)
