# What `cmake --install` gives. Every path is relative, so the tree may be moved. Plug-ins install themselves.

install(TARGETS halfpixel EXPORT halfpixel LIBRARY DESTINATION ${HALFPIXEL_LIBRARY_DIR})

foreach(package IN LISTS HALFPIXEL_COMPILED_IN)
  string(REGEX REPLACE "^lib|3?-dev$" "" name ${package})
  install(FILES ${HALFPIXEL_NOTICE_${package}} DESTINATION ${HALFPIXEL_NOTICES_DIR} RENAME ${name}.txt OPTIONAL)
endforeach()
if(SKBUILD)
  return()
endif()

install(DIRECTORY include/halfpixel TYPE INCLUDE)
install(FILES cmake/copyright TYPE DOC)
target_include_directories(halfpixel INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
if(TARGET halfpixel_static)
  install(TARGETS halfpixel_static EXPORT halfpixel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()

if(HALFPIXEL_CLI)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(halfpixel_cli PROPERTIES INSTALL_RPATH ${HALFPIXEL_ORIGIN}/${bin_to_lib} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS halfpixel_cli)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(halfpixel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT halfpixel NAMESPACE halfpixel:: FILE halfpixel-targets.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/halfpixel)
# Not the exported file itself, which would take the version file for one of its configurations.
file(CONFIGURE OUTPUT halfpixel-config.cmake CONTENT [[include(${CMAKE_CURRENT_LIST_DIR}/halfpixel-targets.cmake)
]] @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/halfpixel-config.cmake ${PROJECT_BINARY_DIR}/halfpixel-config-version.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/halfpixel)

# `pkg-config --static` cannot make a linker prefer the archive, so that has a file of its own.
function(halfpixel_pkg_config name libs)
  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/halfpixel.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
halfpixel_pkg_config(halfpixel [[-L${libdir} -lhalfpixel]])
if(TARGET halfpixel_static)
  get_target_property(static_needs halfpixel_static INTERFACE_LINK_LIBRARIES)
  list(JOIN static_needs " " static_needs)
  halfpixel_pkg_config(halfpixel-static "\${libdir}/libhalfpixel.a ${static_needs}")
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Debian.cmake)
endif()
