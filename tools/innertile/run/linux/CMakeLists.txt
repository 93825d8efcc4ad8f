target_sources(innertile_cli PRIVATE child.cpp preload.cpp)

# What `innertile run` preloads beside the drop-ins, to count calls.
add_library(innertile_run SHARED counter.cpp)
target_link_libraries(innertile_run PRIVATE innertile innertile_tally ${CMAKE_DL_LIBS})
add_dependencies(innertile_cli innertile_run)
