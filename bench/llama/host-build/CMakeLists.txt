# Builds llama.cpp's programs for this CPU. Pass -DLLAMA_SOURCE=<its source folder>.
cmake_minimum_required(VERSION 3.25)
project(llama_for_host LANGUAGES C CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(BUILD_SHARED_LIBS ON)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_BUILD_TOOLS ON)
set(LLAMA_BUILD_SERVER ON)
set(LLAMA_BUILD_UI OFF)
set(LLAMA_ALL_WARNINGS OFF)
set(GGML_OPENMP OFF)
set(LLAMA_OPENSSL OFF)
set(LLAMA_USE_PREBUILT_UI OFF)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
add_subdirectory(${LLAMA_SOURCE} llama.cpp EXCLUDE_FROM_ALL)

# ggml does the arithmetic and keeps its own flags. The rest would take most of the build's time.
target_compile_options(llama PRIVATE -O1)
foreach(target llama-common cpp-httplib mtmd server-context llama-server-impl)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
