add_custom_target(innertile_wheel)
add_dependencies(innertile_wheel innertile_python innertile_cli ${drop_ins})

install(TARGETS innertile_python DESTINATION . COMPONENT wheel)
# A wheel has no symbolic links, so the library goes in once, under its soname.
install(PROGRAMS $<TARGET_FILE:innertile> RENAME $<TARGET_SONAME_FILE_NAME:innertile>
  TYPE LIB COMPONENT wheel)
