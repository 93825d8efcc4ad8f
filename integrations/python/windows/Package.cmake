target_link_libraries(innertile_python_system PUBLIC innertile_stand_in)

# scripts/build-windows-wheels builds these. Each wheel's module goes into python/<its ABI>.
add_executable(innertile_launcher EXCLUDE_FROM_ALL windows/launcher.cpp)
target_link_libraries(innertile_launcher PRIVATE innertile_stand_in)
target_link_options(innertile_launcher PRIVATE -municode -s)
set_target_properties(innertile_launcher PROPERTIES
  OUTPUT_NAME innertile RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/scripts)

set(INNERTILE_WINDOWS_PYTHONS "" CACHE PATH
  "Holds Windows' Pythons in 3.11/ and 3.12/, and nanobind and NumPy in packages/")
set(packages ${INNERTILE_WINDOWS_PYTHONS}/packages)
if(NOT EXISTS ${packages}/nanobind)
  return()
endif()

# FindPython would have to run Windows' interpreter, so these stand in for the targets that it makes.
add_executable(Python::Interpreter IMPORTED)
add_library(Python::Module INTERFACE IMPORTED)
add_library(Python::SABIModule INTERFACE IMPORTED)
add_library(Python::NumPy INTERFACE IMPORTED)
target_link_libraries(Python::Module INTERFACE ${INNERTILE_WINDOWS_PYTHONS}/3.11/libs/python311.lib)
target_link_libraries(Python::SABIModule INTERFACE ${INNERTILE_WINDOWS_PYTHONS}/3.12/libs/python3.lib)
target_include_directories(Python::NumPy INTERFACE ${packages}/numpy/_core/include)
# Python 3.11's headers define this only for MSVC, and would take pointers to have 32 bits.
target_compile_definitions(Python::Module INTERFACE MS_WIN64)

set(Python_INTERPRETER_ID Python)
set(Python_VERSION 3.11)
set(NB_SUFFIX .cp311-win_amd64.pyd)
set(NB_SUFFIX_S .pyd)
find_package(nanobind CONFIG REQUIRED PATHS ${packages}/nanobind/cmake NO_DEFAULT_PATH)

function(innertile_windows_module abi Python_VERSION)
  set(Python_INCLUDE_DIRS ${INNERTILE_WINDOWS_PYTHONS}/${Python_VERSION}/include)
  innertile_python_module(innertile_python_${abi})
  target_link_options(innertile_python_${abi} PRIVATE -s)
  set_target_properties(innertile_python_${abi} PROPERTIES
    EXCLUDE_FROM_ALL ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/${abi})
endfunction()

innertile_windows_module(cp311 3.11)
innertile_windows_module(abi3 3.12)
