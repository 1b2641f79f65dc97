find_package(GTest REQUIRED)
include(GoogleTest)

# The tests link the folders' own libraries, so that they reach what the shared library hides.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(halfpixel_tests ${sources})
get_property(folders GLOBAL PROPERTY HALFPIXEL_FOLDERS)
target_link_libraries(halfpixel_tests PRIVATE ${folders} GTest::gtest_main)
target_include_directories(halfpixel_tests PRIVATE .)
target_compile_options(halfpixel_tests PRIVATE -O0)
gtest_discover_tests(halfpixel_tests DISCOVERY_MODE PRE_TEST)
set_source_files_properties(runtime/allocation_test.cpp PROPERTIES
  COMPILE_DEFINITIONS HALFPIXEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
