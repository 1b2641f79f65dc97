# How hard each target is optimised, and the precompiled headers for each such level.

# `level` is 2 for what a run waits on, s for what is kept small, and 0 for what only has to compile quickly.
# It applies to release builds. Further arguments are more headers, for which the target gets a set of its own.
function(halfpixel_optimize target level)
  set(flags $<$<CONFIG:Release>:-O${level}> $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess -Wno-error=invalid-pch>)
  target_compile_options(${target} PRIVATE ${flags})
  # By name rather than by path, so that ccache serves every clone.
  file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp headers REGEX "^#include")
  list(TRANSFORM headers REPLACE "^#include " "")
  if(ARGN)
    target_precompile_headers(${target} PRIVATE ${headers} ${ARGN})
    return()
  endif()
  set(shared halfpixel_headers_O${level})
  if(NOT TARGET ${shared})
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
    add_library(${shared} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cpp)
    target_include_directories(${shared} SYSTEM PRIVATE ${FMT_INCLUDE_DIR})
    target_compile_options(${shared} PRIVATE ${flags})
    target_precompile_headers(${shared} PRIVATE ${headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${shared})
endfunction()

# Keeps some of the calling folder's sources small, though its target is built for speed.
function(halfpixel_keep_small)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endfunction()
