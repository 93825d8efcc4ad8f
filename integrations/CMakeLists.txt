# These use the public interface alone, and share the one libinnertile.so and its pool.
add_subdirectory(blas)
add_subdirectory(ggml)
add_subdirectory(python)
