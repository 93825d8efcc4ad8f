# Cross-builds llama.cpp in the shape of its releases for Windows: its CPU backend is loaded at run
# time, and exports only its public functions. Pass -DLLAMA_SOURCE=<its source folder>.
cmake_minimum_required(VERSION 3.25)
project(llama_for_windows LANGUAGES C CXX)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
set(BUILD_SHARED_LIBS ON)
set(LLAMA_BUILD_COMMON ON)
set(LLAMA_BUILD_TOOLS ON)
set(LLAMA_BUILD_SERVER OFF)
set(LLAMA_ALL_WARNINGS OFF)
set(LLAMA_OPENSSL OFF)
set(GGML_BACKEND_DL ON)
set(GGML_NATIVE OFF)
set(GGML_OPENMP OFF)
foreach(feature SSE42 AVX AVX2 BMI2 FMA F16C)
  set(GGML_${feature} ON)
endforeach()
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
add_compile_definitions(_WIN32_WINNT=0x0A00)
add_link_options(-static LINKER:--allow-multiple-definition)
add_subdirectory(${LLAMA_SOURCE} llama.cpp EXCLUDE_FROM_ALL)

target_compile_options(ggml-cpu PRIVATE -fvisibility=hidden)
# Debian's MinGW-w64 defines __cpuidex, and then includes Clang's header that does so again.
target_compile_definitions(ggml-cpu PRIVATE __CPUID_H)
# It also lacks a type that ggml uses from Windows 8 on, to turn power throttling off.
set_source_files_properties(${LLAMA_SOURCE}/ggml/src/ggml-cpu/ggml-cpu.c TARGET_DIRECTORY ggml-cpu
  PROPERTIES COMPILE_OPTIONS "-U_WIN32_WINNT;-D_WIN32_WINNT=0x0601")
# These files reach std::call_once, whose thread-local variables in GCC's library are emulated.
set(callers ggml/src/ggml-cpu/tiled/tiled src/llama-model-loader common/download common/log
  vendor/cpp-httplib/httplib)
list(TRANSFORM callers REPLACE .+ ${LLAMA_SOURCE}/\\0.cpp)
set_source_files_properties(${callers} TARGET_DIRECTORY ggml-cpu llama llama-common cpp-httplib
  PROPERTIES COMPILE_OPTIONS -femulated-tls)

# Only what runs for each token is optimised. The rest would take most of the build's time.
foreach(target llama llama-common cpp-httplib llama-bench-impl)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
set(hot batch context graph kv-cache)
list(TRANSFORM hot REPLACE .+ ${LLAMA_SOURCE}/src/llama-\\0.cpp)
set_source_files_properties(${hot} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O1
  SKIP_PRECOMPILE_HEADERS ON)
foreach(target llama llama-common)
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <functional> <map> <memory>
    <regex> <set> <sstream> <unordered_map> <vector>)
endforeach()
