# These use the public interface and src/platform alone, and share the one libinnertile.so and its pool.
add_library(innertile_tally STATIC common/tally.cpp common/${INNERTILE_SYSTEM}/tally.cpp)
target_include_directories(innertile_tally PUBLIC .)
target_link_libraries(innertile_tally PUBLIC innertile_platform)

add_subdirectory(blas)
add_subdirectory(ggml)
add_subdirectory(python)
