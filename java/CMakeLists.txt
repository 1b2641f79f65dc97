# halfpixel.jar and its JNI library. Installing the component "java" puts them in one folder with Halfpixel's own.

find_package(Java 9 REQUIRED COMPONENTS Development)
find_file(JAVA_ANNOTATIONS org.jetbrains.annotations-java8.jar PATHS /usr/share/java NO_CMAKE_FIND_ROOT_PATH
  DOC "JetBrains' annotations, by which Kotlin knows what may be null. Only the compiler needs them." REQUIRED)

set(jar ${CMAKE_CURRENT_BINARY_DIR}/halfpixel.jar)
file(GLOB classes CONFIGURE_DEPENDS src/org/halfpixel/*.java)
add_custom_command(OUTPUT ${jar} org_halfpixel_Native.h DEPENDS ${classes}
  COMMAND ${CMAKE_COMMAND} -E rm -rf classes
  COMMAND ${Java_JAVAC_EXECUTABLE} --release 8 -encoding UTF-8 -g -parameters -Xlint:all,-options
    $<$<BOOL:${HALFPIXEL_WERROR}>:-Werror> -classpath ${JAVA_ANNOTATIONS} -d classes -h . ${classes}
  COMMAND ${Java_JAR_EXECUTABLE} --create --file ${jar} -C classes .
  COMMAND ${CMAKE_COMMAND} -E touch org_halfpixel_Native.h
  COMMAND_EXPAND_LISTS VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS jni/*.cpp)
add_library(halfpixel_jni SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/org_halfpixel_Native.h)
target_include_directories(halfpixel_jni SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(halfpixel_jni PRIVATE halfpixel)
set_target_properties(halfpixel_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# A function whose types differ from javac's header would be an overload that Java never finds.
target_compile_options(halfpixel_jni PRIVATE $<IF:$<CXX_COMPILER_ID:GNU>,-Wmissing-declarations,-Wmissing-prototypes>)

if(ANDROID)
  # The NDK has its own jni.h. Each library keeps its copy of the C++ runtime to itself.
  target_link_options(halfpixel_jni PRIVATE LINKER:--exclude-libs,ALL)
else()
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  cmake_path(SET JAVA_HOME NORMALIZE ${javac}/../..)
  find_package(JNI REQUIRED COMPONENTS JVM)
  target_link_libraries(halfpixel_jni PRIVATE JNI::JNI)
  set_target_properties(halfpixel_jni PROPERTIES INSTALL_RPATH ${HALFPIXEL_ORIGIN})
endif()

set(into DESTINATION . COMPONENT java EXCLUDE_FROM_ALL)
install(TARGETS halfpixel halfpixel_jni LIBRARY ${into} NAMELINK_SKIP RUNTIME ${into})
install(FILES ${jar} ${into})
foreach(package IN LISTS HALFPIXEL_COMPILED_IN)
  string(REGEX REPLACE "^lib|3?-dev$" "" name ${package})
  install(FILES ${HALFPIXEL_NOTICE_${package}} DESTINATION notices RENAME ${name}.txt COMPONENT java EXCLUDE_FROM_ALL OPTIONAL)
endforeach()
