# The operator conformance suite, for Node.
file(GLOB sources CONFIGURE_DEPENDS ../backends/conformance/*.cpp ../support/*.cpp)
list(FILTER sources EXCLUDE REGEX test_devices)
add_executable(halfpixel_conformance ${sources})
target_include_directories(halfpixel_conformance PRIVATE ..)
target_compile_definitions(halfpixel_conformance PRIVATE
  HALFPIXEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" HALFPIXEL_PLUGIN_DIR="${PROJECT_BINARY_DIR}/lib")
target_link_libraries(halfpixel_conformance PRIVATE halfpixel_cpu halfpixel_reference halfpixel_offload GTest::gtest_main)
halfpixel_optimize(halfpixel_conformance 0 <gtest/gtest.h> <random>)
target_link_options(halfpixel_conformance PRIVATE -O1 -sNODERAWFS -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sEXIT_RUNTIME)
add_test(NAME Conformance COMMAND halfpixel_conformance --gtest_filter=*/cpu_*)
