target_sources(innertile_cli PRIVATE child.cpp command_line.cpp preload.cpp)
