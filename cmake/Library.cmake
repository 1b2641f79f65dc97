# The libraries that users link, shared and static: every folder's objects, with only the public API left visible.

get_property(folders GLOBAL PROPERTY HALFPIXEL_FOLDERS)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

# Hidden visibility does not reach what the standard library's templates make, so the linker gets a list too: the C
# API, and the namespace's functions, const methods, type information and virtual tables.
set(public_symbols halfpixel_* _ZN9halfpixel* _ZN?9halfpixel* _ZT?N9halfpixel*)

function(halfpixel_public_library target alias)
  add_library(halfpixel::${alias} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME halfpixel EXPORT_NAME ${alias} LINKER_LANGUAGE CXX)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} PUBLIC cxx_std_20)
endfunction()

add_library(halfpixel SHARED ${objects})
halfpixel_public_library(halfpixel halfpixel)
target_link_libraries(halfpixel PRIVATE ${folders})
if(APPLE)
  list(TRANSFORM public_symbols PREPEND LINKER:-exported_symbol,_ OUTPUT_VARIABLE flags)
  include(CheckLinkerFlag)
  check_linker_flag(CXX LINKER:-exported_symbol,_main HALFPIXEL_LINKER_LISTS)  # zig's does not.
  if(HALFPIXEL_LINKER_LISTS)
    target_link_options(halfpixel PRIVATE ${flags})
  endif()
elseif(WIN32)
  # A DLL exports only what is marked. It holds its own C++ runtime, and a record that tells it from other builds.
  set_target_properties(halfpixel PROPERTIES PREFIX "")
  target_link_options(halfpixel PRIVATE "$<IF:$<BOOL:${MINGW}>,-static;LINKER:--build-id,/DEBUG>")
else()
  file(CONFIGURE OUTPUT exports.map CONTENT "{ global: ${public_symbols}; local: *; };\n")
  target_link_options(halfpixel PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  # The library calls its own public functions directly.
  target_link_options(halfpixel PRIVATE LINKER:-Bsymbolic-functions)
  set_property(TARGET halfpixel PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
endif()

# Packed relocations take a fiftieth of the room. The C library's loader must know them, as glibc's has since 2.36.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(CheckCXXSymbolExists)
  include(CheckLinkerFlag)
  check_cxx_symbol_exists(DT_RELR elf.h HALFPIXEL_LOADER_UNPACKS)
  check_linker_flag(CXX LINKER:--fatal-warnings,-z,pack-relative-relocs HALFPIXEL_LINKER_PACKS)
  if(HALFPIXEL_LOADER_UNPACKS AND HALFPIXEL_LINKER_PACKS)
    target_link_options(halfpixel PRIVATE LINKER:-z,pack-relative-relocs)
  endif()

  # Templates make many functions that are alike to the byte. LLD keeps one of each, and from version 15 it also packs
  # relocations. Nothing in the library compares the addresses of functions.
  find_program(HALFPIXEL_LLD NAMES ld.lld-15 ld.lld)
  if(HALFPIXEL_LLD AND CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_CROSSCOMPILING)
    file(REAL_PATH ${HALFPIXEL_LLD} lld)
    cmake_path(GET lld PARENT_PATH folder)
    set(folding -B${folder} -fuse-ld=lld LINKER:--icf=all,-O2)
    check_linker_flag(CXX "${folding};LINKER:--fatal-warnings,-z,pack-relative-relocs" HALFPIXEL_LINKER_FOLDS)
    if(HALFPIXEL_LINKER_FOLDS)
      target_link_options(halfpixel PRIVATE ${folding})
    endif()
  endif()
endif()

# A wheel holds no links, and no static library.
if(SKBUILD)
  return()
endif()
# Before 1.0, each minor version may change the ABI.
set_target_properties(halfpixel PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Windows's linkers cannot make a symbol local, so there is only the DLL.
if(WIN32)
  return()
endif()

# The archive holds one object, linked in advance, in which all else is local. So a program's own fmt, FlatBuffers or
# Highway, of whatever version, neither collides with ours nor stands in for it.
set(whole ${CMAKE_CURRENT_BINARY_DIR}/halfpixel.o)
if(APPLE)
  # Apple's linker makes hidden symbols local by itself.
  set(commands COMMAND ${CMAKE_LINKER} -r -o ${whole} ${objects})
else()
  list(TRANSFORM public_symbols PREPEND --keep-global-symbol= OUTPUT_VARIABLE keep)
  # Groups go, or the program's linker would drop ours in favour of its own of the same name. g++'s "unique" symbols
  # have to be weak before they can be local. objcopy refuses an empty list, so that starts with a comment.
  set(commands
    COMMAND ${CMAKE_LINKER} -r --gc-sections --gc-keep-exported -o ${whole} ${objects}
    COMMAND ${CMAKE_NM} ${whole} | awk [[BEGIN { print "#" } $2 == "u" { print $3 }]] > unique.txt
    COMMAND ${CMAKE_OBJCOPY} --remove-section=.group --weaken-symbols=unique.txt ${whole}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard ${keep} ${whole})
endif()
add_custom_command(OUTPUT ${whole} ${commands} DEPENDS ${folders} COMMAND_EXPAND_LISTS VERBATIM)
add_library(halfpixel_static STATIC ${whole})
halfpixel_public_library(halfpixel_static static)

# What a C compiler's driver does not add by itself.
set(HALFPIXEL_STATIC_NEEDS ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES} ${CMAKE_DL_LIBS})
list(FILTER HALFPIXEL_STATIC_NEEDS INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m|dl)$")
list(REMOVE_DUPLICATES HALFPIXEL_STATIC_NEEDS)
list(TRANSFORM HALFPIXEL_STATIC_NEEDS PREPEND -l)
list(APPEND HALFPIXEL_STATIC_NEEDS -pthread)
target_link_libraries(halfpixel_static INTERFACE ${HALFPIXEL_STATIC_NEEDS})
