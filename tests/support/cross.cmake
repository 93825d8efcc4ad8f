# What the tests of every cross build start from: GoogleTest, and the list of `support` sources.
set(INNERTILE_GTEST_SOURCE /usr/src/googletest/googletest CACHE PATH "GoogleTest's sources")
set(tests ${PROJECT_SOURCE_DIR}/tests)

add_library(gtest STATIC ${INNERTILE_GTEST_SOURCE}/src/gtest-all.cc)
target_include_directories(gtest SYSTEM
  PUBLIC ${INNERTILE_GTEST_SOURCE}/include PRIVATE ${INNERTILE_GTEST_SOURCE})
target_compile_options(gtest PRIVATE -O0)

file(GLOB support CONFIGURE_DEPENDS ${tests}/support/*.cpp
  ${tests}/support/${INNERTILE_SYSTEM}/*.cpp)
