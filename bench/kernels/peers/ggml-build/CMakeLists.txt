# Builds the ggml that llama.cpp vendors as llama.cpp does: for the host CPU, with llamafile's
# kernels and weight repacking. Without OpenMP it runs on its own persistent pool.
cmake_minimum_required(VERSION 3.25)
project(ggml_peer C CXX)

set(BUILD_SHARED_LIBS ON)
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(GGML_NATIVE ON CACHE BOOL "")
set(GGML_LLAMAFILE ON CACHE BOOL "")
set(GGML_CPU_REPACK ON CACHE BOOL "")
set(GGML_OPENMP OFF CACHE BOOL "")
add_subdirectory(${GGML_SOURCE} ggml)
