# Vector code, for the CPU backend and for the conversion of images. These two files choose and call it.
halfpixel_folder(kernels USES ops SOURCES machine.cpp row_resampler.cpp)

# Compiles the kernels for one of Highway's targets, from these sources, as the table k${table}Kernels.
# Only Highway's headers are used:
# machine.cpp does the dispatch.
function(halfpixel_kernel_table table target)
  string(TOLOWER ${table} name)
  add_library(halfpixel_kernels_${name} STATIC ${ARGN})
  target_include_directories(halfpixel_kernels_${name} SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
  target_compile_definitions(halfpixel_kernels_${name} PRIVATE
    HWY_COMPILE_ONLY_STATIC HWY_BASELINE_TARGETS=${target} HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0
    HALFPIXEL_KERNELS_TABLE=k${table}Kernels)
  target_link_libraries(halfpixel_kernels_${name} PRIVATE halfpixel_ops)
  halfpixel_optimize(halfpixel_kernels_${name} 2)
  # At -O0 with a precompiled header, g++ 12 rejects the intrinsics that take an immediate.
  if(NOT CMAKE_BUILD_TYPE STREQUAL Release)
    set_target_properties(halfpixel_kernels_${name} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endif()
  target_link_libraries(halfpixel_kernels PRIVATE halfpixel_kernels_${name})
  set_property(GLOBAL APPEND PROPERTY HALFPIXEL_FOLDERS halfpixel_kernels_${name})
endfunction()

file(GLOB all CONFIGURE_DEPENDS table.cpp */*.cpp)
list(FILTER all EXCLUDE REGEX "/float16/")

# A loop that chooses between floats is vectorised only if it may compute both. Unrolling only adds size.
file(GLOB plain_loops chains/*.cpp)
set_source_files_properties(${plain_loops} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
  "-fno-trapping-math;-fno-unroll-loops;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")

# The one table of any other processor (see highway.hpp): its name in HALFPIXEL_ISA, the Feature that it needs, and
# then its compiler's options.
function(halfpixel_portable_table target name needs)
  halfpixel_kernel_table(Portable ${target} ${all})
  target_compile_options(halfpixel_kernels_portable PRIVATE ${ARGN})
  set_target_properties(halfpixel_kernels_portable PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  set_source_files_properties(machine.cpp PROPERTIES
    COMPILE_DEFINITIONS "HALFPIXEL_PORTABLE_NAME=\"${name}\";HALFPIXEL_PORTABLE_NEEDS=${needs}")
endfunction()

if(CMAKE_CXX_BYTE_ORDER STREQUAL BIG_ENDIAN)
  message(FATAL_ERROR "Halfpixel needs a little-endian processor, since it uses the weights in a file as they lie")
endif()

# A 32-bit system on a 64-bit kernel gives the kernel's name for the processor.
set(processor ${CMAKE_SYSTEM_PROCESSOR}/${CMAKE_SIZEOF_VOID_P})
if(HALFPIXEL_PLAIN_KERNELS)
  set(processor plain)
elseif(EMSCRIPTEN)
  set(processor wasm)
endif()

if(processor MATCHES "^(x86_64|AMD64)/8$")
  halfpixel_kernel_table(Avx512 HWY_AVX3 ${all})
  halfpixel_kernel_table(Avx2 HWY_AVX2 ${all})
  halfpixel_kernel_table(Sse4 HWY_SSE4 ${all})
elseif(processor MATCHES "^(aarch64|arm64)/8$")
  # Turns off Highway's dispatch, for which it would ask for the crypto extension. A Raspberry Pi 4 has none.
  add_compile_definitions(TOOLCHAIN_MISS_SYS_AUXV_H)
  halfpixel_kernel_table(Neon HWY_NEON ${all})
  # The kernels that use only arithmetic.hpp are compiled again for float16, in a namespace of their own.
  file(GLOB halves CONFIGURE_DEPENDS float16/*.cpp)
  halfpixel_kernel_table(NeonHalf HWY_NEON ${halves} elementwise/binary.cpp elementwise/unary.cpp movement/copy.cpp
    movement/shuffle.cpp products/depthwise.cpp products/winograd.cpp reductions/pool.cpp reductions/sums.cpp
    resize/resample.cpp)
  target_compile_definitions(halfpixel_kernels_neonhalf PRIVATE HALFPIXEL_FLOAT16 N_NEON=N_NEON_HALF)
  target_link_libraries(halfpixel_kernels_neonhalf PRIVATE halfpixel_kernels_neon)
  # For Arm, g++ hoists loads before it allocates registers, and then spills the sums of every full tile.
  # A precompiled header would bring back the options that it was made with.
  foreach(table halfpixel_kernels_neon halfpixel_kernels_neonhalf)
    target_compile_options(${table} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
    set_target_properties(${table} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
  endforeach()
  # In the loops over tiles, it also hoists the values of rare branches, and spills those that every tile needs.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    file(GLOB tiled products/*.cpp float16/gemm.cpp)
    list(FILTER tiled EXCLUDE REGEX "winograd[.]cpp$")
    set_source_files_properties(${tiled} PROPERTIES COMPILE_OPTIONS
      "-fno-ivopts;-fno-move-loop-invariants;-fno-tree-loop-im;-fno-tree-pre;-fno-gcse")
    set_source_files_properties(elementwise/unary.cpp PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
  endif()
elseif(processor STREQUAL wasm)
  halfpixel_portable_table(HWY_WASM wasm-simd 0 -msimd128)
elseif(processor MATCHES "^(aarch64|arm|armv[78].*)/4$")
  # Highway fuses its multiply-adds only if a macro is defined that g++ lacks.
  halfpixel_portable_table(HWY_NEON neon-v7 kNeonVfp4 -DTOOLCHAIN_MISS_SYS_AUXV_H -march=armv7-a -mfpu=neon-vfpv4
    -fno-math-errno $<$<CXX_COMPILER_ID:GNU>:-D__ARM_VFPV4__ -mfp16-format=ieee -fno-schedule-insns>)
else()
  # Before 12.3, g++ vectorises some of Highway's loops wrongly (its bug 106322), and Highway refuses it.
  set(is_faulty $<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,12.3>>)
  halfpixel_portable_table(HWY_EMU128 plain 0 -DHWY_BROKEN_EMU128=0 $<${is_faulty}:-fno-tree-vectorize>)
endif()
