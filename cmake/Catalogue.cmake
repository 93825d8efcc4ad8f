set(INNERTILE_KERNEL_TARGETS "" CACHE STRING
  "Emit kernels for these targets only, separated by commas; empty for all")
find_program(INNERTILE_ASSEMBLER NAMES llvm-mc-22 llvm-mc HINTS ${LLVM_TOOLS_BINARY_DIR}
  NAMES_PER_DIR REQUIRED)

# Makes the static library innertile_catalogue_KIND, in shards that build side by side. Each passes
# through assembly, which stays for people and tests to read.
function(innertile_catalogue kind shards)
  set(objects)
  if(INNERTILE_KERNEL_TARGETS)
    set(only_targets --targets ${INNERTILE_KERNEL_TARGETS})
  endif()
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    set(all_instructions -mattr=+all)
  endif()
  # The program also links the runtime and the file readers, whose edits change no kernel.
  set(generator innertile_codegen innertile_ukernels innertile_plan innertile_model
    ${PROJECT_SOURCE_DIR}/tools/compile/catalogue_command.cpp)
  if(CMAKE_CROSSCOMPILING)
    set(generator innertile_compile)
  endif()
  foreach(shard RANGE 1 ${shards})
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/catalogue_${kind}_${shard})
    add_custom_command(
      OUTPUT ${stem}.o ${stem}.s
      COMMAND innertile_compile catalogue ${kind} --architecture ${CMAKE_SYSTEM_PROCESSOR}
              --system ${INNERTILE_SYSTEM} --shard ${shard} --shards ${shards} ${only_targets}
              --emit asm -o ${stem}.s
      COMMAND ${INNERTILE_ASSEMBLER} -triple=${CMAKE_SYSTEM_PROCESSOR}-${INNERTILE_SYSTEM}-gnu
              ${all_instructions} -filetype=obj ${stem}.s -o ${stem}.o
      DEPENDS ${generator}
      COMMENT "Generating ${kind} kernels, part ${shard} of ${shards}"
      VERBATIM)
    list(APPEND objects ${stem}.o)
  endforeach()
  add_library(innertile_catalogue_${kind} STATIC ${objects})
  set_target_properties(innertile_catalogue_${kind} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
