add_custom_target(innertile_wheel)
add_dependencies(innertile_wheel innertile_launcher innertile_python innertile_cli ${drop_ins})

install(TARGETS innertile_python DESTINATION . COMPONENT wheel)
install(PROGRAMS $<TARGET_FILE:innertile_launcher> RENAME innertile
  DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(FILES integrations/python/innertile_path.py DESTINATION ${SKBUILD_PLATLIB_DIR} COMPONENT wheel)
# A wheel has no symbolic links, so the library goes in once, under its soname.
install(PROGRAMS $<TARGET_FILE:innertile> RENAME $<TARGET_SONAME_FILE_NAME:innertile>
  TYPE LIB COMPONENT wheel)

# nanobind is compiled into the module, so its notice goes along.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m
print(next(f.locate() for f in m.files('nanobind') if f.name == 'LICENSE'), end='')"
  OUTPUT_VARIABLE nanobind_license COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${nanobind_license} RENAME nanobind.copyright TYPE DOC COMPONENT wheel)
