# What `cmake --install`, CPack and the wheel hold. All of it is relocatable, and needs no LLVM.
if(SKBUILD)
  # The package finds its files by these names.
  set(CMAKE_INSTALL_BINDIR bin)
  set(CMAKE_INSTALL_LIBDIR lib)
  set(CMAKE_INSTALL_DOCDIR doc)
  set(component wheel)
else()
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, under the prefix")
  set(component library)
endif()
include(GNUInstallDirs)

set(drop_ins innertile_blas)
foreach(drop_in innertile_run ggml-innertile)
  if(TARGET ${drop_in})
    list(APPEND drop_ins ${drop_in})
  endif()
endforeach()
foreach(drop_in ${drop_ins})
  innertile_guest(${drop_in})
  innertile_search_path(${drop_in} $ORIGIN)
endforeach()
if(WIN32)
  # A program finds its libraries beside itself.
  install(TARGETS ${drop_ins} innertile_cli
    RUNTIME COMPONENT ${component}
    LIBRARY DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT ${component}
    ARCHIVE COMPONENT unused EXCLUDE_FROM_ALL)
else()
  install(TARGETS ${drop_ins} innertile_cli COMPONENT ${component})
endif()

# The command takes its own fmt along, in a folder where no other program finds it.
get_target_property(fmt_kind fmt::fmt TYPE)
if(fmt_kind STREQUAL SHARED_LIBRARY)
  install(FILES $<TARGET_FILE:fmt::fmt> RENAME $<TARGET_SONAME_FILE_NAME:fmt::fmt>
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/innertile COMPONENT ${component})
endif()
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
innertile_search_path(innertile_cli
  "$ORIGIN/${bin_to_lib};$ORIGIN/${bin_to_lib}/innertile;$ORIGIN/../lib")

install(FILES LICENSE TYPE DOC COMPONENT ${component})
if(INNERTILE_CONDA_PREFIX)
  foreach(package cli11 fmt nlohmann_json)
    install(DIRECTORY ${INNERTILE_CONDA_PREFIX}/share/licenses/${package}
      TYPE DOC COMPONENT ${component} OPTIONAL)
  endforeach()
else()
  foreach(package libcli11-dev libfmt-dev nlohmann-json3-dev)
    install(FILES /usr/share/doc/${package}/copyright RENAME ${package}.copyright
      TYPE DOC COMPONENT ${component} OPTIONAL)
  endforeach()
endif()
if(WIN32)
  # Each file holds a copy of these two runtimes.
  foreach(package gcc-mingw-w64-base mingw-w64-common)
    install(FILES /usr/share/doc/${package}/copyright RENAME ${package}.copyright
      TYPE DOC COMPONENT ${component})
  endforeach()
endif()

if(SKBUILD)
  include(cmake/InstallWheel.cmake)
else()
  include(cmake/InstallLibrary.cmake)
endif()
