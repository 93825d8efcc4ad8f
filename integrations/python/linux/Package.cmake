option(INNERTILE_BUILD_PYTHON "Build the Python package, with Python_EXECUTABLE's nanobind" OFF)
if(NOT INNERTILE_BUILD_PYTHON)
  return()
endif()

# `make wheels` asks for the stable ABI by the last component.
find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

innertile_python_module(innertile_python)

# With PYTHONPATH=build/python, the package runs from the build, laid out as in the wheel.
set(package ${PROJECT_BINARY_DIR}/python/innertile)
set_target_properties(innertile_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
innertile_search_path(innertile_python $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS innertile/*.py innertile/*.pyi innertile/_system innertile/torch)
foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

add_executable(innertile_launcher linux/launcher.c)
target_compile_definitions(innertile_launcher PRIVATE _GNU_SOURCE)

# For bench/pytorch/run.
add_library(innertile_repeat MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/pytorch/repeat.c)
target_link_libraries(innertile_repeat PRIVATE innertile)
