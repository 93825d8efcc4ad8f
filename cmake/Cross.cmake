# A cross build runs the host's innertile-compile, and leaves out all that has LLVM in it. Of other
# libraries it takes only headers and sources, which serve any architecture.
set(INNERTILE_HOST_COMPILER "" CACHE FILEPATH "innertile-compile, built for this machine")
if(NOT EXISTS "${INNERTILE_HOST_COMPILER}")
  message(FATAL_ERROR "A cross build needs the host's innertile-compile, but "
    "INNERTILE_HOST_COMPILER is '${INNERTILE_HOST_COMPILER}'. Build the release preset first.")
endif()
add_executable(innertile_compile IMPORTED GLOBAL)
set_target_properties(innertile_compile PROPERTIES IMPORTED_LOCATION ${INNERTILE_HOST_COMPILER})

include(cmake/HeaderOnlyFmt.cmake)
