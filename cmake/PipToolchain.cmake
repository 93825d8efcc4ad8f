# Under pip nothing has run scripts/install-packages, so what the system lacks is fetched here, from
# conda-forge into the build folder. CC and CXX name a toolchain of the user's own.
function(innertile_from_conda_forge script)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env PYTHON=${Python_EXECUTABLE}
    ${CMAKE_SOURCE_DIR}/scripts/conda/${script} ${ARGN} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
endfunction()

if(NOT DEFINED CMAKE_CXX_COMPILER)
  execute_process(COMMAND ${CMAKE_SOURCE_DIR}/scripts/has-toolchain wheel RESULT_VARIABLE lacking)
  if(lacking)
    innertile_from_conda_forge(install-toolchain ${CMAKE_BINARY_DIR}/toolchain)
    set(compilers ${CMAKE_BINARY_DIR}/toolchain/bin/)
  endif()
  set(CMAKE_C_COMPILER ${compilers}clang-22 CACHE STRING "The C compiler")
  set(CMAKE_CXX_COMPILER ${compilers}clang++-22 CACHE STRING "The C++ compiler")
endif()

# Distributions put Python's headers in a package of their own. Any build of that version has them.
if(NOT EXISTS "${Python_INCLUDE_DIR}/Python.h")
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_python_version(), end='')"
    OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY)
  innertile_from_conda_forge(install ${CMAKE_BINARY_DIR}/python-headers python=${version})
  set(Python_INCLUDE_DIR ${CMAKE_BINARY_DIR}/python-headers/include/python${version}
    CACHE PATH "Python's headers" FORCE)
endif()
