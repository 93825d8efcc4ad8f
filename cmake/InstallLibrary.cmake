# The C and C++ package: headers, libraries, and the files that find them.
include(CMakePackageConfigHelpers)

if(WIN32)
  # A static library would need MinGW's C++ runtime, which a program of MSVC's cannot link.
  install(TARGETS innertile COMPONENT library)
  install(FILES $<TARGET_LINKER_FILE:innertile_blas> TYPE LIB COMPONENT library)
  set(config cmake/innertile-windows-config.cmake.in)
  set(CPACK_GENERATOR ZIP)
else()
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
  set(config cmake/innertile-config.cmake.in)
  set(static_libraries "-lstdc++ -lm -lpthread -Wl,-z,nodelete")
  set(CPACK_GENERATOR TGZ)
endif()

install(DIRECTORY include/innertile DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT library
  FILES_MATCHING PATTERN *.h PATTERN *.hpp PATTERN innertile_jit.* EXCLUDE)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/innertile)
set(generated ${PROJECT_BINARY_DIR}/package)
configure_package_config_file(${config} ${generated}/innertile-config.cmake
  INSTALL_DESTINATION ${config_folder}
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(${generated}/innertile-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${generated}/innertile-config.cmake ${generated}/innertile-config-version.cmake
  DESTINATION ${config_folder} COMPONENT library)

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/innertile.pc.in ${generated}/innertile.pc @ONLY)
install(FILES ${generated}/innertile.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT library)

set(CPACK_PACKAGE_FILE_NAME
  innertile-${PROJECT_VERSION}-${INNERTILE_SYSTEM}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} innertile library /)
set(CPACK_STRIP_FILES ON)
include(CPack)
