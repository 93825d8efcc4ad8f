# The C and C++ package: headers, both libraries, and the files that find them.
include(CMakePackageConfigHelpers)

# The very objects of the shared library, in one archive.
get_target_property(catalogue_objects innertile_catalogue_real SOURCES)
set_source_files_properties(${catalogue_objects} PROPERTIES GENERATED ON)
add_library(innertile_static STATIC ${catalogue_objects})
foreach(part innertile innertile_api innertile_runtime innertile_platform innertile_plan
    innertile_model)
  target_sources(innertile_static PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
add_dependencies(innertile_static innertile)
set_target_properties(innertile_static PROPERTIES
  OUTPUT_NAME innertile LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(products innertile_static)

install(TARGETS innertile innertile_static COMPONENT library)
install(DIRECTORY include/innertile DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT library
  FILES_MATCHING PATTERN *.h PATTERN *.hpp PATTERN innertile_jit.* EXCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/innertile)
set(generated ${PROJECT_BINARY_DIR}/package)
configure_package_config_file(cmake/innertile-config.cmake.in ${generated}/innertile-config.cmake
  INSTALL_DESTINATION ${config_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(${generated}/innertile-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/innertile-config.cmake ${generated}/innertile-config-version.cmake
  DESTINATION ${config_folder} COMPONENT library)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/innertile.pc.in ${generated}/innertile.pc @ONLY)
install(FILES ${generated}/innertile.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME innertile-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} innertile library /)
set(CPACK_STRIP_FILES ON)
include(CPack)
