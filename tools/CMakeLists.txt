find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(common)
add_subdirectory(compile)
add_subdirectory(measure)
add_subdirectory(innertile)
add_dependencies(products innertile_cli innertile_compile)
