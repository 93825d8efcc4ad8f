# These use the public interface and src/platform alone, and share the one libinnertile.so and its pool.
add_library(innertile_tally STATIC common/tally.cpp common/${INNERTILE_SYSTEM}/tally.cpp)
target_include_directories(innertile_tally PUBLIC .)
target_link_libraries(innertile_tally PUBLIC innertile_platform)

if(WIN32)
  add_library(innertile_stand_in STATIC common/windows/command_line.cpp common/windows/stand_in.cpp)
  target_include_directories(innertile_stand_in PUBLIC .)
  target_link_libraries(innertile_stand_in PUBLIC innertile_platform)
endif()

add_subdirectory(blas)
add_subdirectory(ggml)
add_subdirectory(python)
