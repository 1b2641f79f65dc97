# Sophgo's compiler and runtime are both found at run time, so this builds without them.
halfpixel_plugin(sophgo USES toolchain)
halfpixel_optimize(halfpixel_sophgo 0)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile.py)
file(READ compile.py script)
file(CONFIGURE OUTPUT compile_script.inc CONTENT "R\"python(@script@)python\"\n" @ONLY)
target_include_directories(halfpixel_sophgo PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_executable(halfpixel_sophgo_worker worker/main.cpp)
target_link_libraries(halfpixel_sophgo_worker PRIVATE halfpixel_subprocess)
set_target_properties(halfpixel_sophgo_worker PROPERTIES OUTPUT_NAME halfpixel-sophgo-worker
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
add_dependencies(halfpixel_sophgo halfpixel_sophgo_worker)
halfpixel_install_beside_library(halfpixel_sophgo_worker)
