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

# The folder that holds those headers also holds Linux's own, so Windows sees links to them alone.
if(WIN32)
  set(headers ${PROJECT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${headers})
  foreach(folder CLI fmt nlohmann)
    file(CREATE_LINK /usr/include/${folder} ${headers}/${folder} SYMBOLIC)
  endforeach()
  add_library(CLI11::CLI11 INTERFACE IMPORTED GLOBAL)
  add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED GLOBAL)
  foreach(library CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
    target_include_directories(${library} INTERFACE ${headers})
  endforeach()
endif()
