# Builds against an installed Innertile: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(compiled_example LANGUAGES C)

find_package(innertile REQUIRED)

innertile_add_matmul(rotate TYPES f32 SHAPE 2x2x2)
innertile_add_matmul(layer TYPES i8 SHAPE ?x64x256 EPILOGUE bias,relu,requantize=8:-100
  OPTIONS --transpose-b)
add_executable(ahead_of_time ahead_of_time.c)
target_link_libraries(ahead_of_time PRIVATE rotate layer)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE innertile::jit)
