include(GoogleTest)

if(CMAKE_CROSSCOMPILING)
  # The installed GoogleTest is the host's, so build it from source.
  find_path(GTEST_SOURCE_DIR src/gtest-all.cc PATHS /usr/src/googletest/googletest NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  add_library(gtest_main STATIC ${GTEST_SOURCE_DIR}/src/gtest-all.cc ${GTEST_SOURCE_DIR}/src/gtest_main.cc)
  target_include_directories(gtest_main SYSTEM PUBLIC ${GTEST_SOURCE_DIR}/include PRIVATE ${GTEST_SOURCE_DIR})
  target_compile_options(gtest_main PRIVATE -O0 -w)
  add_library(GTest::gtest_main ALIAS gtest_main)
  if(EMSCRIPTEN)
    add_subdirectory(web)
    return()
  endif()
endif()

if(CMAKE_CROSSCOMPILING OR WIN32 OR APPLE)
  # Only what differs from one processor to another, which spares building the importers.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS arith/*.cpp backends/*.cpp ops/*.cpp platform/*.cpp support/*.cpp
    vision/cropper_test.cpp vision/image_writer_test.cpp)
  set(folders halfpixel_cpu halfpixel_formats halfpixel_reference halfpixel_passes halfpixel_offload halfpixel_vision
    halfpixel_subprocess)
  if(WIN32 OR APPLE)
    # There, the system differs too.
    list(FILTER sources EXCLUDE REGEX "/platform/linux/|/backends/[^/]*$")
    list(APPEND sources api/builder_test.cpp api/custom_test.cpp backend/thread_pool_test.cpp)
    get_property(folders GLOBAL PROPERTY HALFPIXEL_FOLDERS)
  endif()
else()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/fuzz/fuzzer\\.cpp$")
  get_property(folders GLOBAL PROPERTY HALFPIXEL_FOLDERS)
  list(APPEND folders halfpixel_toolchain)
endif()

if(NOT WIN32)
  list(FILTER sources EXCLUDE REGEX /tests/platform/windows/)
endif()

# The tests link the folders' own libraries, so that they reach what the shared library hides.
list(FILTER sources EXCLUDE REGEX "/run_model\\.cpp$")
add_executable(halfpixel_tests ${sources})
target_link_libraries(halfpixel_tests PRIVATE ${folders} GTest::gtest_main)
target_include_directories(halfpixel_tests PRIVATE .)
halfpixel_optimize(halfpixel_tests 0 <gtest/gtest.h> <random>)
add_dependencies(halfpixel_tests halfpixel_plugins)
# Qualcomm's library deletes some of its objects as another type than it made.
gtest_discover_tests(halfpixel_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER -*/qnn_*)
gtest_discover_tests(halfpixel_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_FILTER */qnn_*
  PROPERTIES ENVIRONMENT ASAN_OPTIONS=new_delete_type_mismatch=0)
set_source_files_properties(runtime/allocation_test.cpp backends/conformance/conformance_test.cpp fuzz/replay_test.cpp
  vision/stream_test.cpp PROPERTIES COMPILE_DEFINITIONS HALFPIXEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_source_files_properties(support/plugin_folder.cpp PROPERTIES
  COMPILE_DEFINITIONS HALFPIXEL_PLUGIN_DIR="${PROJECT_BINARY_DIR}/lib")

# For platform/armhf/library_suite.py.
add_executable(run_model EXCLUDE_FROM_ALL platform/armhf/run_model.cpp)
target_link_libraries(run_model PRIVATE halfpixel)

# For the tsan preset, which is spared the tools: the linker discards the functions that call them.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  add_executable(halfpixel_thread_tests
    runtime/threads_test.cpp support/random_graph.cpp ../src/api/model.cpp ../src/api/session.cpp)
  target_include_directories(halfpixel_thread_tests PRIVATE .)
  halfpixel_optimize(halfpixel_thread_tests 0 <gtest/gtest.h>)
  target_link_libraries(halfpixel_thread_tests PRIVATE halfpixel_runtime GTest::gtest_main)
endif()
