# Compiler settings, where things are installed, and the function that makes a folder of src/ a target.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
# -O3 makes the library larger and no faster. The few files that gain by it ask for it.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(NOT EMSCRIPTEN)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
endif()
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(${CMAKE_CURRENT_LIST_DIR}/Optimize.cmake)

# With a base directory, a second clone reuses the first one's objects.
find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime CCACHE_INODECACHE=1 ${CCACHE})
endif()

# Every fused multiply-add is written out, so that results do not depend on the compiler's choices.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -ffunction-sections -fdata-sections)
if(APPLE)
  add_link_options(LINKER:-dead_strip)
  set(HALFPIXEL_ORIGIN @loader_path)
else()
  add_link_options(LINKER:--gc-sections)
  set(HALFPIXEL_ORIGIN $ORIGIN)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # g++ cannot align the stack for AVX's spills on Windows (its bug 54412), so no move may ask for alignment. And plain
  # COFF has too few sections.
  add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
endif()
# From version 11, fmt deprecates the forms that version 9 needs.
if(EXISTS ${FMT_INCLUDE_DIR}/fmt/base.h)
  add_compile_options(-DFMT_DEPRECATED_HEAVY_CORE -Wno-deprecated-declarations)
endif()
# clang warns of what libstdc++ 12's own stable_sort calls.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# On a 32-bit system, files may still be large. g++ notes there that its version 7.1 changed how arguments are passed.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_options(-D_FILE_OFFSET_BITS=64 $<$<CXX_COMPILER_ID:GNU>:-Wno-psabi>)
endif()
if(HALFPIXEL_WERROR)
  add_compile_options(-Werror)
endif()
if(HALFPIXEL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME halfpixel)
if(SKBUILD)
  set(HALFPIXEL_LIBRARY_DIR halfpixel)
  set(HALFPIXEL_NOTICES_DIR ${SKBUILD_METADATA_DIR}/licenses)
else()
  set(HALFPIXEL_LIBRARY_DIR ${CMAKE_INSTALL_LIBDIR})
  set(HALFPIXEL_NOTICES_DIR ${CMAKE_INSTALL_DOCDIR}/notices)
endif()

# That is where plug-ins and their helper programs are looked for. A second argument names the component.
function(halfpixel_install_beside_library target)
  list(TRANSFORM ARGN PREPEND "COMPONENT;")
  install(TARGETS ${target} DESTINATION ${HALFPIXEL_LIBRARY_DIR} ${ARGN})
endfunction()

# Makes the calling folder's sources the target halfpixel_NAME, which may include the folders in USES and whatever
# they include in turn. A SMALL folder has no part in a run, and is optimised for size. A FAST one is
# optimised for speed whatever the size.
function(halfpixel_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SMALL;FAST" "" "USES;SOURCES")
  set(sources ${arg_SOURCES})
  if(NOT sources)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  endif()
  list(TRANSFORM arg_USES PREPEND halfpixel_)
  add_library(halfpixel_${name} STATIC ${sources})
  target_link_libraries(halfpixel_${name} PUBLIC ${arg_USES})
  # A page waits for every byte, so there only the CPU backend's own steps stay lean.
  if(arg_SMALL OR (EMSCRIPTEN AND NOT arg_FAST AND NOT name MATCHES "^(cpu|kernels|backend)$"))
    halfpixel_optimize(halfpixel_${name} s)
  elseif(arg_FAST)
    halfpixel_optimize(halfpixel_${name} 2)
  else()
    halfpixel_optimize(halfpixel_${name} lean)
  endif()
  set_property(GLOBAL APPEND PROPERTY HALFPIXEL_FOLDERS halfpixel_${name})
endfunction()
