# conda-forge's toolchain links for glibc 2.28, but with a C++ library newer than most systems'.
# So each product takes a private copy of the parts that it uses, and no path into the toolchain.
set(products innertile innertile_blas innertile_cli innertile_run ggml-innertile)
if(TARGET innertile_python)
  list(APPEND products innertile_python)
endif()

foreach(product ${products} innertile_jit)
  target_link_options(${product} PRIVATE
    -static-libstdc++ LINKER:--exclude-libs=libstdc++.a LINKER:--gc-sections LINKER:--strip-debug)
endforeach()

# The compiler's configuration files hold that path. The JIT keeps it, for what LLVM needs.
set(sysroot ${INNERTILE_CONDA_PREFIX}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
foreach(product ${products})
  target_link_options(${product} PRIVATE --no-default-config --sysroot=${sysroot})
endforeach()

# The conversions of f16 are in the shared libgcc only from GCC 12 on.
if(TARGET innertile_python)
  target_link_libraries(innertile_python PRIVATE -lgcc)
endif()
