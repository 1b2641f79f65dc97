# Cross-compiles for WebAssembly, with what scripts/install-emscripten has put in build/emscripten.
cmake_path(SET HALFPIXEL_EMSCRIPTEN NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/emscripten)
set(EMSCRIPTEN_SYSTEM_PROCESSOR wasm32)
include(${HALFPIXEL_EMSCRIPTEN}/emscripten/cmake/Modules/Platform/Emscripten.cmake)
set(CMAKE_CROSSCOMPILING_EMULATOR ${HALFPIXEL_EMSCRIPTEN}/sdk/bin/node)
include(${CMAKE_CURRENT_LIST_DIR}/HostHeaders.cmake)
list(APPEND CMAKE_FIND_ROOT_PATH ${HALFPIXEL_HOST_HEADERS})

# With atomics but without -pthread, one object can be linked both with threads and without.
set(CMAKE_CXX_FLAGS_INIT "-msimd128 -matomics -mbulk-memory -fwasm-exceptions")
# Spares fmt the standard library's locales.
string(APPEND CMAKE_CXX_FLAGS_INIT " -DFMT_STATIC_THOUSANDS_SEPARATOR=44")
# Emscripten asks for a Binaryen that conda-forge lacks.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wno-version-check)

# Link-time optimisation, for size. Each file has had its own level's inlining and unrolling, so the linker adds none.
# It optimises bitcode unasked: -fno-lto only spares Emscripten from building its own libraries again.
string(APPEND CMAKE_CXX_FLAGS_INIT " -flto")
string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -fno-lto")
foreach(option inline-threshold inlinehint-threshold unroll-threshold unroll-runtime unroll-allow-partial)
  string(APPEND CMAKE_EXE_LINKER_FLAGS_INIT " -Wl,-mllvm,-${option}=0")
endforeach()
