add_library(innertile_private_unwinder OBJECT src/platform/linux/private_unwinder.cpp)

# A library that other programs load takes a private copy of the C++ runtime. The system's would be
# loaded first, and would then stand in for a newer one that the program brings, as conda's do.
function(innertile_guest target)
  target_link_libraries(${target} PRIVATE innertile_private_unwinder)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--exclude-libs=libstdc++.a LINKER:--gc-sections LINKER:--as-needed)
endfunction()

# The library exports only what the version script lists. It stays loaded, since other code may
# keep pointers into it, or be asleep there.
function(innertile_exports target script)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${script} LINKER:-z,nodelete LINKER:-z,noexecstack)
endfunction()

# The build is laid out as an installation is, and has the same search path. CMake would otherwise
# leave room in it with empty entries, each of which means the working folder.
function(innertile_search_path target path)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "${path}" BUILD_WITH_INSTALL_RPATH ON)
endfunction()
