# Finds LLVM and fmt: beside the compiler if that is conda-forge's, and else on the system.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
get_filename_component(compiler_prefix ${compiler}/../.. ABSOLUTE)
if(EXISTS ${compiler_prefix}/conda-meta)
  set(INNERTILE_CONDA_PREFIX ${compiler_prefix})
  list(PREPEND CMAKE_PREFIX_PATH ${INNERTILE_CONDA_PREFIX})
  add_link_options(-fuse-ld=lld)
  # Before glibc 2.34 these are libraries of their own.
  link_libraries(Threads::Threads ${CMAKE_DL_LIBS})
endif()

find_package(LLVM 22.1 CONFIG HINTS /usr/lib/llvm-22)
if(NOT LLVM_FOUND)
  message(FATAL_ERROR "Found no LLVM 22.1 for ${CMAKE_CXX_COMPILER}. Set LLVM_DIR, or let it be "
    "installed: by `make build`, or by pip while CXX is not set.")
endif()

if(INNERTILE_CONDA_PREFIX)
  # Its shared fmt needs its C++ library, which users do not have.
  include(cmake/HeaderOnlyFmt.cmake)
else()
  find_package(fmt REQUIRED)
endif()
