# What the command line and the Python module ask of the system, and the library does not. So far it is POSIX's alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(halfpixel_fronts STATIC ${sources})
target_link_libraries(halfpixel_fronts PUBLIC halfpixel_platform)
halfpixel_optimize(halfpixel_fronts s)
