innertile_catalogue(bare 1)
add_library(innertile_peak STATIC peak.cpp)
target_include_directories(innertile_peak PUBLIC ..)
target_link_libraries(innertile_peak PUBLIC innertile PRIVATE innertile_catalogue_bare innertile_runtime)

file(GLOB of_system CONFIGURE_DEPENDS ${INNERTILE_SYSTEM}/*.cpp)
add_library(innertile_measure STATIC
  attention.cpp library.cpp machine.cpp operands.cpp recurrent.cpp reference.cpp rounds.cpp
  separate_cpus.cpp statistics.cpp table.cpp team.cpp workload.cpp ${of_system})
target_include_directories(innertile_measure PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(innertile_measure
  PUBLIC innertile nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE innertile_peak innertile_platform fmt::fmt)
innertile_precompile(innertile_measure)

add_library(innertile_replay STATIC EXCLUDE_FROM_ALL replay.cpp)
target_link_libraries(innertile_replay PUBLIC innertile_measure innertile_runtime)

if(INNERTILE_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  find_package(GTest REQUIRED)
  add_executable(measure_test tests/measure_test.cpp)
  target_link_libraries(measure_test PRIVATE innertile_measure GTest::gtest_main)
  add_test(NAME measure_test COMMAND measure_test)
endif()
