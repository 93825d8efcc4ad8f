set(avx2 -mavx2 -mfma -mf16c)
set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl)

# Left unoptimized: the passes run once the unroll factors are known.
set(modules)
function(innertile_ukernel name source)
  add_custom_command(
    OUTPUT ${name}.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/clang --target=x86_64-linux-gnu -ffreestanding -Wall -Wextra
            -O2 -Xclang -disable-llvm-passes ${ARGN}
            -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.bc
    DEPENDS ${source} outer_product.h
    VERBATIM)
  set(modules ${modules} ${name}.bc PARENT_SCOPE)
endfunction()

foreach(unit avx2 avx512)
  innertile_ukernel(f32_${unit} f32.c ${${unit}})
  innertile_ukernel(f16_${unit} f32.c ${${unit}} -DFROM_F16)
  innertile_ukernel(i16_${unit} i16.c ${${unit}})
endforeach()
innertile_ukernel(i16_vnni i16.c ${avx512} -mavx512vnni)
innertile_ukernel(i8_vnni i8.c ${avx512} -mavx512vnni)
innertile_ukernel(bf16 bf16.c ${avx512} -mavx512bf16)

set(bitcode ${CMAKE_CURRENT_BINARY_DIR}/ukernels.bc)
add_custom_command(
  OUTPUT ${bitcode}
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link ${modules} -o ${bitcode}
  DEPENDS ${modules}
  VERBATIM)

add_library(innertile_ukernels STATIC built_in.cpp ${bitcode})
target_include_directories(innertile_ukernels PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(innertile_ukernels PRIVATE INNERTILE_UKERNEL_BITCODE="${bitcode}")
set_source_files_properties(built_in.cpp PROPERTIES OBJECT_DEPENDS ${bitcode})
