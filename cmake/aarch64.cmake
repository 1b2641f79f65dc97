# Cross-compiles for 64-bit Arm Linux with Debian's g++-aarch64-linux-gnu. The library's dependencies are all headers,
# which that compiler finds in /usr/include, so there is no sysroot. What the other parts link, such as Arm NN
# and GraphicsMagick, is found among the packages that scripts/unpack-arm64-packages has unpacked, if there are any.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
if(CMAKE_CXX_COMPILER MATCHES clang)
  # It takes that toolchain's libraries and linker.
  set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
else()
  set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
  set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
endif()

cmake_path(SET unpacked NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/arm64-packages/usr)
list(APPEND CMAKE_PREFIX_PATH ${unpacked})
set(ENV{PKG_CONFIG_LIBDIR} ${unpacked}/lib/aarch64-linux-gnu/pkgconfig:${unpacked}/lib/pkgconfig)
cmake_path(GET unpacked PARENT_PATH unpacked_root)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${unpacked_root})

set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS
  ${unpacked_root}/lib/aarch64-linux-gnu ${unpacked}/lib/aarch64-linux-gnu ${unpacked}/lib)

# The environment variable QEMU_CPU chooses the processor.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -E LD_LIBRARY_PATH=${unpacked}/lib/aarch64-linux-gnu
  -E HALFPIXEL_ARMNN_DEVICES=${unpacked}/lib/aarch64-linux-gnu/armnn22 -L /usr/aarch64-linux-gnu)
