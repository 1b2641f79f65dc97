# The library and a plug-in agree on every type that passes between them if they had the same compiler and headers.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/halfpixel/*.hpp ../core/*.hpp ../ops/*.hpp
  ../graph/*.hpp ../backend/*.hpp accelerator.hpp plugin.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(build "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
foreach(header IN LISTS headers)
  file(SHA256 ${header} digest)
  string(SHA256 build "${build}${digest}")
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX plugin_entry)
halfpixel_folder(offload SMALL USES backend SOURCES ${sources})
add_library(halfpixel_plugin_entry OBJECT plugin_entry.cpp)
target_link_libraries(halfpixel_plugin_entry PUBLIC halfpixel_offload)
set_source_files_properties(plugin.cpp plugin_entry.cpp PROPERTIES COMPILE_DEFINITIONS HALFPIXEL_BUILD="${build}")
set_property(SOURCE plugin.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  HALFPIXEL_PLUGIN_SUFFIX="${CMAKE_SHARED_MODULE_SUFFIX}")

add_custom_target(halfpixel_plugins)

# Makes the calling folder's sources the plug-in libhalfpixel-NAME.so. It holds its own copy of the folders in USES, and
# exports nothing of them. One that links a vendor's library names a COMPONENT, which becomes a package of its own.
function(halfpixel_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPONENT" "USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(TRANSFORM arg_USES PREPEND halfpixel_)
  add_library(halfpixel_${name} MODULE ${sources})
  set_target_properties(halfpixel_${name} PROPERTIES OUTPUT_NAME halfpixel-${name})
  target_link_libraries(halfpixel_${name} PRIVATE halfpixel_plugin_entry ${arg_USES})
  if(APPLE)
    target_link_options(halfpixel_${name} PRIVATE LINKER:-exported_symbol,_halfpixel_plugin)
  else()
    target_link_options(halfpixel_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  endif()
  add_dependencies(halfpixel_plugins halfpixel_${name})
  halfpixel_install_beside_library(halfpixel_${name} ${arg_COMPONENT})
endfunction()
