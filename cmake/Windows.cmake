# Windows 10 and later, by Clang with MinGW-w64's headers. cmake/Linux.cmake has the same functions.
add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN NOMINMAX=1)
link_libraries(synchronization)
# Everything takes a private copy of the C++ runtime, so that it needs only the system. Clang also
# emits one of that runtime's functions, type_info's comparison, which GCC built out of line.
add_link_options(-static LINKER:--gc-sections LINKER:--allow-multiple-definition)

# Programs find their libraries beside themselves. The names are those that MSVC expects.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
foreach(kind SHARED_LIBRARY SHARED_MODULE IMPORT_LIBRARY)
  set(CMAKE_${kind}_PREFIX "")
endforeach()
set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)

function(innertile_guest target)
endfunction()

# A library exports what is marked `dllexport`, and src/platform keeps it loaded.
function(innertile_exports target script)
endfunction()

function(innertile_search_path target path)
endfunction()
