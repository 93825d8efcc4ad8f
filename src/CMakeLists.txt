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
  attention_plan.cpp blocking.cpp catalogue.cpp compiled_plan.cpp composed_plan.cpp cost.cpp
  describe.cpp distribution.cpp matrix_cost.cpp plan.cpp schedule.cpp scratch.cpp sharing.cpp storage.cpp
  tiling.cpp weights_layout.cpp)

innertile_folder(runtime USES innertile_plan Threads::Threads SOURCES
  activation_cache.cpp attention_job.cpp attention_loop.cpp block_loop.cpp cache_product.cpp
  chunk_queue.cpp compiled_job.cpp complex_relayout.cpp composed_job.cpp composed_product.cpp
  cpu.cpp cpu_features.cpp expert_groups.cpp expert_job.cpp feed.cpp few_rows_loop.cpp host.cpp
  job.cpp linked_plan.cpp memory.cpp os.cpp packed_weights.cpp panel_loop.cpp placement.cpp pool.cpp
  prepared_problem.cpp process_cpus.cpp product_job.cpp report.cpp self_check.cpp storage_code.cpp
  team.cpp tiny_loop.cpp visible_keys.cpp)

add_subdirectory(io)

add_library(innertile_api OBJECT
  api/attention.cpp api/checked_attention.cpp api/checked_problem.cpp api/composed_checks.cpp
  api/error.cpp api/footprint.cpp api/job.cpp api/kernel.cpp api/matmul.cpp api/problem_cache.cpp api/types.cpp
  api/weights.cpp)
target_link_libraries(innertile_api PUBLIC innertile_runtime)
innertile_precompile(innertile_api)

# Clang would otherwise divide zero by zero in the spare lanes of a vector. NumPy reports that flag
# as a warning, and a program that traps on it dies.
foreach(part model plan runtime api)
  target_compile_options(innertile_${part} PRIVATE
    $<$<CXX_COMPILER_ID:Clang>:-ffp-exception-behavior=maytrap>)
endforeach()

# The API over one catalogue. It stays loaded, since its workers may be asleep in its code.
function(innertile_library name catalogue runs_everything)
  innertile_catalogue(${catalogue} 6)
  add_library(${name} SHARED api/library.cpp)
  target_compile_definitions(${name} PRIVATE
    INNERTILE_VERSION="${PROJECT_VERSION}" INNERTILE_RUNS_EVERYTHING=${runs_everything})
  target_include_directories(${name} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE innertile_api innertile_catalogue_${catalogue})
  target_link_options(${name} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map
    LINKER:-z,nodelete LINKER:-z,noexecstack)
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
  accumulate.cpp activation.cpp block_bits.cpp block_decoder.cpp block_multiply.cpp
  block_weights.cpp code_book.cpp
  compile_problem.cpp compiled_loops.cpp compiled_store.cpp cross_targets.cpp
  dequantize.cpp epilogue.cpp finish.cpp ir_statements.cpp ir_values.cpp kernels.cpp
  lhs_operands.cpp
  loaded_object.cpp matrix_multiply.cpp matrix_product.cpp matrix_registers.cpp module.cpp
  multiply.cpp packed_bits.cpp polynomial.cpp portable_model.cpp quantize.cpp relayout.cpp
  repack.cpp softmax.cpp squares.cpp store.cpp tile_loop.cpp tile_product.cpp ukernel_library.cpp
  vectors.cpp)
target_include_directories(innertile_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

add_subdirectory(jit)
