# The installed compiler and JIT, and a function that compiles a problem in a user's build.
include(${CMAKE_CURRENT_LIST_DIR}/innertile-compiler-targets.cmake OPTIONAL)

# innertile_add_matmul(NAME TYPES f32 [SHAPE 16x?x64] [EPILOGUE bias,relu] [CPU haswell]
#                      [OPTIONS flags...] [DEPENDS files...])
#
# Makes the static library NAME, with the function NAME and the header NAME.h.
function(innertile_add_matmul name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TYPES;SHAPE;EPILOGUE;CPU" "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_TYPES)
    message(FATAL_ERROR "innertile_add_matmul(${name}) needs TYPES, and takes only SHAPE, EPILOGUE, "
                        "CPU, OPTIONS and DEPENDS besides. Left over: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  # With = the shell cannot take a ? for a file name's wildcard.
  set(flags --quiet --name=${name} --types=${arg_TYPES})
  if(arg_SHAPE)
    list(APPEND flags --shape=${arg_SHAPE})
  endif()
  if(arg_EPILOGUE)
    list(APPEND flags --epilogue=${arg_EPILOGUE})
  endif()
  if(arg_CPU)
    list(APPEND flags --target=${arg_CPU})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/innertile/${name})
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/${name}.o ${folder}/${name}.h
    COMMAND innertile::compile ${flags} ${arg_OPTIONS} -o ${folder}/${name}.o
    DEPENDS innertile::compile ${arg_DEPENDS}
    COMMENT "Compiling the product ${name}"
    VERBATIM)
  add_library(${name} STATIC ${folder}/${name}.o ${folder}/${name}.h)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^C(XX)?$")
  list(GET languages 0 language)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE innertile::innertile)
endfunction()
