# LLVM is linked in and hidden, so that this can share a process with Numba's or PyTorch's.
llvm_map_components_to_libnames(private_llvm
  asmparser bitreader executionengine linker passes runtimedyld
  ${LLVM_NATIVE_ARCH}asmparser ${LLVM_NATIVE_ARCH}codegen)

add_library(innertile_jit SHARED cache.cpp jit.cpp)
target_link_libraries(innertile_jit PUBLIC innertile PRIVATE innertile_codegen ${private_llvm})
target_link_options(innertile_jit PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--strip-all LINKER:-z,nodelete LINKER:-z,noexecstack)
innertile_guest(innertile_jit)
set_target_properties(innertile_jit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
add_dependencies(products innertile_jit)
