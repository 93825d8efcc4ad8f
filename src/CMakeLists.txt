# Each folder is a target, so the link graph holds the folders to one direction of flow.
function(innertile_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  list(TRANSFORM arg_SOURCES PREPEND ${folder}/)
  add_library(innertile_${folder} STATIC ${arg_SOURCES})
  target_include_directories(innertile_${folder} PUBLIC . ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(innertile_${folder} PUBLIC ${arg_USES})
  innertile_precompile(innertile_${folder})
endfunction()

innertile_folder(model SOURCES
  block_format.cpp block_format_table.cpp block_scheme.cpp code_book_iq1.cpp code_books.cpp
  epilogue.cpp intrinsic.cpp intrinsic_table.cpp kernel_key.cpp public_types.cpp target.cpp)

innertile_folder(plan USES innertile_model SOURCES
  attention_plan.cpp blocking.cpp catalogue.cpp compiled_plan.cpp cost.cpp
  describe.cpp distribution.cpp matrix_cost.cpp plan.cpp schedule.cpp scratch.cpp sharing.cpp storage.cpp
  tiling.cpp weights_layout.cpp
  rows/convolution_plan.cpp rows/recurrence_plan.cpp rows/steps_plan.cpp)

file(GLOB of_system CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/platform
  platform/${INNERTILE_SYSTEM}/*.cpp)
# Only libraries with a private C++ runtime take that file.
list(REMOVE_ITEM of_system linux/private_unwinder.cpp)
innertile_folder(platform USES innertile_model Threads::Threads SOURCES
  cpu.cpp cpu_features.cpp cpu_set.cpp host.cpp settings.cpp topology.cpp trace_file.cpp
  ${of_system})

innertile_folder(runtime USES innertile_plan innertile_platform SOURCES
  compiled_job.cpp memory.cpp report.cpp self_check.cpp
  attention/attention_job.cpp attention/attention_loop.cpp attention/kv_product.cpp
  attention/visible_keys.cpp
  matmul/block_loop.cpp matmul/expert_groups.cpp matmul/expert_job.cpp matmul/linked_plan.cpp
  matmul/outlet.cpp matmul/prepared_problem.cpp matmul/product_job.cpp matmul/scalar_loop.cpp
  operands/activation_cache.cpp operands/complex_staging.cpp operands/feed.cpp
  operands/packed_weights.cpp operands/storage_code.cpp
  rows/convolution_loop.cpp rows/recurrence_loop.cpp rows/row_kernels.cpp rows/steps_loop.cpp
  threads/chunk_queue.cpp threads/job.cpp threads/placement.cpp threads/pool.cpp threads/team.cpp)

add_library(innertile_api OBJECT
  api/attention.cpp api/causal_conv.cpp api/checked_attention.cpp api/checked_heads.cpp
  api/checked_output.cpp api/checked_problem.cpp api/error.cpp api/footprint.cpp api/job.cpp
  api/kernel.cpp api/linear_attention.cpp api/matmul.cpp api/problem_cache.cpp api/rows.cpp
  api/types.cpp api/weights.cpp)
target_link_libraries(innertile_api PUBLIC innertile_runtime)
target_compile_definitions(innertile_api PRIVATE INNERTILE_EXPORTING)
innertile_precompile(innertile_api)

# Clang would otherwise divide zero by zero in the spare lanes of a vector. NumPy reports that flag
# as a warning, and a program that traps on it dies.
foreach(part model plan platform runtime api)
  target_compile_options(innertile_${part} PRIVATE
    $<$<CXX_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)
endforeach()

# The API over one catalogue.
function(innertile_library name catalogue runs_everything)
  innertile_catalogue(${catalogue} 6)
  add_library(${name} SHARED api/library.cpp)
  target_compile_definitions(${name} PRIVATE
    INNERTILE_EXPORTING INNERTILE_VERSION="${PROJECT_VERSION}"
    INNERTILE_RUNS_EVERYTHING=${runs_everything})
  target_include_directories(${name} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE innertile_api innertile_catalogue_${catalogue})
  innertile_exports(${name} ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
  innertile_guest(${name})
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endfunction()

innertile_library(innertile real false)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

if(INNERTILE_BUILD_TESTS)
  innertile_library(innertile_portable portable true)
endif()

# What links this chooses an LLVM: the shared one, or a private copy.
innertile_folder(codegen USES innertile_plan innertile_ukernels SOURCES
  kernels.cpp
  attention/softmax.cpp
  compiled/compile_problem.cpp compiled/compiled_loops.cpp compiled/compiled_store.cpp
  epilogue/activation.cpp epilogue/epilogue.cpp epilogue/exponential.cpp epilogue/finish.cpp
  epilogue/polynomial.cpp epilogue/store.cpp
  ir/cross_targets.cpp ir/ir_statements.cpp ir/ir_values.cpp ir/loaded_object.cpp ir/module.cpp
  ir/vectors.cpp
  quantized/block_bits.cpp quantized/block_decoder.cpp quantized/block_multiply.cpp
  quantized/block_weights.cpp quantized/code_book.cpp quantized/dequantize.cpp
  quantized/packed_bits.cpp quantized/quantize.cpp quantized/repack.cpp
  quantized/row_passes.cpp quantized/squares.cpp
  rows/recurrence.cpp rows/row_steps.cpp
  tile/accumulate.cpp tile/lhs_operands.cpp tile/matrix_multiply.cpp tile/matrix_product.cpp
  tile/matrix_registers.cpp tile/multiply.cpp tile/portable_model.cpp tile/relayout.cpp
  tile/tile_loop.cpp tile/tile_product.cpp tile/ukernel_library.cpp)
target_include_directories(innertile_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

add_subdirectory(jit)
