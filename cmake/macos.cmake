# Cross-compiles for macOS on Apple's processors, with the zig that `make macos` has put in build/zig. That has macOS's
# C headers and libc++, but no framework.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22)
set(CMAKE_SYSTEM_PROCESSOR arm64)
file(GLOB zig ${CMAKE_CURRENT_LIST_DIR}/../build/zig/lib/python3*/site-packages/ziglang/zig)
set(CMAKE_CXX_COMPILER ${zig} c++)
set(CMAKE_CXX_COMPILER_TARGET aarch64-macos.13.0)
# zig adds debug information unless it is told not to, and keeps a cache of its own.
set(CMAKE_CXX_FLAGS_INIT -g0)
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CACHE STRING "")
set(CMAKE_CXX_ARCHIVE_CREATE "${zig} ar qcs --format=darwin <TARGET> <OBJECTS>")
set(CMAKE_CXX_ARCHIVE_FINISH "")
# Only installing would need it.
set(CMAKE_INSTALL_NAME_TOOL install_name_tool CACHE FILEPATH "")
include(${CMAKE_CURRENT_LIST_DIR}/HostHeaders.cmake)
