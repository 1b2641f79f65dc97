# cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_HALFPIXEL_IS_INSTALLED && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(halfpixel_c_examples LANGUAGES C)

find_package(halfpixel REQUIRED)

foreach(example run detect custom_operator)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE halfpixel::halfpixel)
  if(WIN32)
    target_sources(${example} PRIVATE ../utf8.$<IF:$<BOOL:${MINGW}>,rc,manifest>)
  endif()
endforeach()
