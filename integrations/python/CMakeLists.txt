option(INNERTILE_BUILD_PYTHON "Build the Python package, with Python_EXECUTABLE's nanobind" OFF)
if(NOT INNERTILE_BUILD_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED
  COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# STABLE_ABI counts only where `make wheels` asks for it, by that last component.
nanobind_add_module(innertile_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  core/array_attention.cpp core/array_input.cpp core/array_recurrent.cpp core/arrays.cpp
  core/attention.cpp core/dequantize.cpp core/heads.cpp core/k_quants.cpp core/module.cpp
  core/products.cpp core/promotion.cpp core/recurrent.cpp core/result.cpp core/torch_attention.cpp
  core/torch_linear.cpp core/torch_recurrent.cpp core/torch_tensor.cpp core/weights.cpp)
target_include_directories(innertile_python PRIVATE ..)
target_link_libraries(innertile_python PRIVATE innertile Python::NumPy)

# With PYTHONPATH=build/python, the package runs from the build, laid out as in the wheel.
set(package ${PROJECT_BINARY_DIR}/python/innertile)
set_target_properties(innertile_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
innertile_guest(innertile_python)
innertile_search_path(innertile_python $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS innertile/*.py innertile/*.pyi innertile/torch)
foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

add_executable(innertile_launcher launcher.c)
target_compile_definitions(innertile_launcher PRIVATE _GNU_SOURCE)

# For bench/pytorch/run.
add_library(innertile_repeat MODULE EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/pytorch/repeat.c)
target_link_libraries(innertile_repeat PRIVATE innertile)
