set(INNERTILE_KERNEL_TARGETS "" CACHE STRING
  "Emit kernels for these targets only, separated by commas; empty for all")

# Makes the static library innertile_catalogue_KIND, in shards that build side by side.
function(innertile_catalogue kind shards)
  set(objects)
  if(INNERTILE_KERNEL_TARGETS)
    set(only_targets --targets ${INNERTILE_KERNEL_TARGETS})
  endif()
  foreach(shard RANGE 1 ${shards})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/catalogue_${kind}_${shard}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND innertile_compile catalogue ${kind} --shard ${shard} --shards ${shards}
              ${only_targets} -o ${object}
      DEPENDS innertile_compile
      COMMENT "Generating ${kind} kernels, part ${shard} of ${shards}"
      VERBATIM)
    list(APPEND objects ${object})
  endforeach()
  add_library(innertile_catalogue_${kind} STATIC ${objects})
  set_target_properties(innertile_catalogue_${kind} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()
