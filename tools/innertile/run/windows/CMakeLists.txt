target_sources(innertile_cli PRIVATE child.cpp preload.cpp)
target_link_libraries(innertile_cli PRIVATE innertile_stand_in)
