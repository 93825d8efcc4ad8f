# conda-forge's toolchain links for glibc 2.28, but with a C++ library newer than most systems'. So
# the command takes a private copy of it as the libraries do, and no path leads into the toolchain.
set(products innertile innertile_blas innertile_cli innertile_run ggml-innertile)
if(TARGET innertile_python)
  list(APPEND products innertile_launcher innertile_python)
endif()
innertile_guest(innertile_cli)

# The compiler's configuration files hold that path. The JIT keeps it, for what LLVM needs.
set(sysroot ${INNERTILE_CONDA_PREFIX}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)
foreach(product ${products})
  target_link_options(${product} PRIVATE
    --no-default-config --sysroot=${sysroot} LINKER:--strip-debug)
endforeach()
