# Downloads those of the library's dependencies that are not installed, if HALFPIXEL_FETCH is on, as it is under pip.
#
# Each is a release archive with a known hash, unpacked in the build folder. Only headers are taken from them, so none
# of their build files runs, but for FlatBuffers' when `flatc` is needed. What cannot be had is left for
# Dependencies.cmake to name.

option(HALFPIXEL_FETCH "Download the library's dependencies that are not installed" ${SKBUILD})
set(HALFPIXEL_PINS ${CMAKE_CURRENT_LIST_DIR}/Pins.cmake CACHE FILEPATH "The list of archives to download")

macro(halfpixel_pin package)
  set(HALFPIXEL_PIN_${package} ${ARGN})
endmacro()

# Sets `result` to the one folder that the archive holds, or to nothing if it cannot be downloaded.
function(halfpixel_unpack url hash result)
  set(${result} "" PARENT_SCOPE)
  string(SUBSTRING ${hash} 0 12 short)
  set(folder ${PROJECT_BINARY_DIR}/fetched/${short})
  if(NOT EXISTS ${folder})
    message(STATUS "Downloading ${url}")
    file(DOWNLOAD ${url} ${folder}.archive STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 60)
    list(POP_FRONT status code)
    if(NOT code EQUAL 0)
      message(WARNING "Could not download ${url}: ${status}")
      return()
    endif()
    file(SHA256 ${folder}.archive actual)
    if(NOT actual STREQUAL hash)
      message(FATAL_ERROR "${url} is not the pinned archive: its SHA-256 is ${actual}, and should be ${hash}. "
        "Install that dependency yourself, and name its folder in the environment variable CMAKE_PREFIX_PATH.")
    endif()
    # The folder appears only once it is whole.
    file(ARCHIVE_EXTRACT INPUT ${folder}.archive DESTINATION ${folder}.partial)
    file(RENAME ${folder}.partial ${folder})
    file(REMOVE ${folder}.archive)
  endif()
  file(GLOB root ${folder}/*)
  set(${result} ${root} PARENT_SCOPE)
endfunction()

# Sets `variable` to the pinned headers' folder, and HALFPIXEL_SOURCE_package and HALFPIXEL_LICENCE_package likewise.
function(halfpixel_fetch package variable)
  list(POP_FRONT HALFPIXEL_PIN_${package} url hash headers licence)
  halfpixel_unpack(${url} ${hash} root)
  if(root)
    file(REAL_PATH ${root}/${headers} headers)
    set(${variable} ${headers} PARENT_SCOPE)
    set(HALFPIXEL_SOURCE_${package} ${root} PARENT_SCOPE)
    set(HALFPIXEL_LICENCE_${package} ${root}/${licence} PARENT_SCOPE)
  endif()
endfunction()

macro(halfpixel_fetch_unless_found package variable)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    halfpixel_fetch(${package} ${variable})
  endif()
endmacro()

# Builds it for this machine, whatever the library is built for, and sets FLATC.
function(halfpixel_build_flatc source)
  set(build ${source}/flatc-build)
  if(NOT EXISTS ${build}/done)
    message(STATUS "Building flatc")
    if(NOT CMAKE_CROSSCOMPILING)
      set(compiler -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
    endif()
    execute_process(
      COMMAND ${CMAKE_COMMAND} -S ${source} -B ${build} -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
        ${compiler} -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DFLATBUFFERS_BUILD_TESTS=OFF
        -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=${build}
      OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${build} --config Release --target flatc COMMAND_ERROR_IS_FATAL ANY)
    file(TOUCH ${build}/done)
  endif()
  find_program(built flatc PATHS ${build} REQUIRED NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  set(FLATC ${built} PARENT_SCOPE)
endfunction()

if(NOT HALFPIXEL_FETCH)
  return()
endif()
include(${HALFPIXEL_PINS})

halfpixel_fetch_unless_found(FmtHeaders FMT_INCLUDE_DIR)
halfpixel_fetch_unless_found(Highway HIGHWAY_INCLUDE_DIR)
halfpixel_fetch_unless_found(Protozero PROTOZERO_INCLUDE_DIR)
halfpixel_fetch_unless_found(TomlPlusPlus TOML_INCLUDE_DIR)
halfpixel_fetch_unless_found(NlohmannJson JSON_INCLUDE_DIR)
halfpixel_fetch_unless_found(XxHash XXHASH_INCLUDE_DIR)

# What flatc writes compiles only with headers of its own version, so the two come together.
find_package(FlatBuffers QUIET)
find_package(Flatc QUIET)
if(NOT FlatBuffers_FOUND OR NOT Flatc_FOUND)
  halfpixel_fetch(FlatBuffers FLATBUFFERS_INCLUDE_DIR)
  if(HALFPIXEL_SOURCE_FlatBuffers)
    halfpixel_build_flatc(${HALFPIXEL_SOURCE_FlatBuffers})
  endif()
endif()
