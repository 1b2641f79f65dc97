# For toolchains of other systems, which must not see the C library's headers in /usr/include. The library's
# dependencies are all headers, so links to just those, in a folder of their own, serve as their installation.
cmake_path(SET HALFPIXEL_HOST_HEADERS NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/host-headers)
file(MAKE_DIRECTORY ${HALFPIXEL_HOST_HEADERS}/include)
foreach(name flatbuffers fmt hwy nlohmann protozero toml++ xxhash.h)
  file(CREATE_LINK /usr/include/${name} ${HALFPIXEL_HOST_HEADERS}/include/${name} SYMBOLIC)
endforeach()
list(APPEND CMAKE_PREFIX_PATH ${HALFPIXEL_HOST_HEADERS})
