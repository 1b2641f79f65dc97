# The npm package, in package/ of the build folder. It holds an engine for each format, with threads and without, and a
# page downloads only the one that its model needs. One more has every format, and alone holds what takes several
# models: cascades and text. All are linked from the same objects.

set(package ${PROJECT_BINARY_DIR}/package)

# Lists in the file `name` the functions that some scripts call, which an engine then exports.
function(halfpixel_list_exports name)
  set(functions _malloc _free)
  foreach(script IN LISTS ARGN)
    file(READ ${script} text)
    string(REGEX MATCHALL "_halfpixel_[a-z_]+" called "${text}")
    list(APPEND functions ${called})
  endforeach()
  list(REMOVE_DUPLICATES functions)
  list(SORT functions)
  list(JOIN functions "\n" functions)
  file(CONFIGURE OUTPUT ${name} CONTENT "@functions@\n" @ONLY)
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS package/*.ts)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
set(one_model_scripts ${scripts})
list(FILTER one_model_scripts EXCLUDE REGEX "/native_pipelines.ts$")
halfpixel_list_exports(exports.txt ${one_model_scripts})
halfpixel_list_exports(all_exports.txt ${scripts})

# The kernels are called through a table, so link-time optimisation would only compile them again for every engine.
target_compile_options(halfpixel_kernels_portable PRIVATE -fno-lto)
# At -O2 its loops of 64-bit look-ups become vector code, three times as large and no faster.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/ops/quantized_rows.cpp TARGET_DIRECTORY halfpixel_ops
  APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

add_library(halfpixel_extras OBJECT extras.cpp)
target_link_libraries(halfpixel_extras PUBLIC halfpixel_api)
halfpixel_optimize(halfpixel_extras s)

# Links the engine `name` with a target that reads models. Further arguments are the linker's.
function(halfpixel_engine name readers export_list)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${export_list})
  set(target halfpixel_engine_${name})
  add_executable(${target})
  target_link_libraries(${target} PRIVATE ${readers} halfpixel_extras)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${package}/engines
    LINK_DEPENDS ${exports})
  # Memory stops at 2 GiB, so that JavaScript never sees a negative address. The stack is as large as on Windows.
  target_link_options(${target} PRIVATE --no-entry -sEXPORT_ES6 -sFILESYSTEM=0 -sEXPORTED_FUNCTIONS=@${exports}
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB -sSTACK_SIZE=1MB -sINCOMING_MODULE_JS_API=locateFile ${ARGN})
  # Sorted by name, a template's instances lie side by side, and compress better. The map keeps the names till then.
  # They also compress better than one function that stands for them all.
  target_link_options(${target} PRIVATE --emit-symbol-map
    -sBINARYEN_EXTRA_PASSES=-Oz,--skip-pass=merge-similar-functions,--reorder-functions-by-name)
  add_dependencies(halfpixel_package ${target})
endfunction()

function(halfpixel_engines name readers export_list)
  halfpixel_engine(${name} ${readers} ${export_list} -sEXPORTED_RUNTIME_METHODS=wasmMemory)
  halfpixel_engine(${name}-threads ${readers} ${export_list} -sEXPORTED_RUNTIME_METHODS=wasmMemory,PThread -pthread
    -Wno-pthreads-mem-growth)
endfunction()

# The TypeScript of package/ and demo/ goes to folders of those names. Only the declarations keep its comments.
set(tsc ${HALFPIXEL_EMSCRIPTEN}/sdk/bin/node ${HALFPIXEL_EMSCRIPTEN}/emscripten/node_modules/typescript/bin/tsc
  --project ${CMAKE_CURRENT_SOURCE_DIR} --outDir ${PROJECT_BINARY_DIR})
file(GLOB demo_scripts CONFIGURE_DEPENDS demo/*.ts)
add_custom_command(OUTPUT ${package}/index.js DEPENDS ${scripts} ${demo_scripts} tsconfig.json
  COMMAND ${tsc} --removeComments
  COMMAND ${tsc} --emitDeclarationOnly)
add_custom_target(halfpixel_scripts DEPENDS ${package}/index.js)
file(GLOB page RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS demo/*.html demo/*.css)
foreach(file IN LISTS page)
  configure_file(${file} ${PROJECT_BINARY_DIR}/${file} COPYONLY)
endforeach()

configure_file(package/package.json.in ${package}/package.json @ONLY)
configure_file(${PROJECT_SOURCE_DIR}/docs/web.md ${package}/README.md COPYONLY)
configure_file(${HALFPIXEL_EMSCRIPTEN}/emscripten/LICENSE ${package}/notices/emscripten.txt COPYONLY NO_SOURCE_PERMISSIONS)
configure_file(${HALFPIXEL_EMSCRIPTEN}/emscripten/system/lib/libc/musl/COPYRIGHT ${package}/notices/musl.txt COPYONLY
  NO_SOURCE_PERMISSIONS)
foreach(debian IN LISTS HALFPIXEL_COMPILED_IN)
  if(EXISTS /usr/share/doc/${debian}/copyright)
    configure_file(/usr/share/doc/${debian}/copyright ${package}/notices/${debian}.txt COPYONLY)
  endif()
endforeach()

add_custom_target(halfpixel_package ALL
  COMMAND ${HALFPIXEL_EMSCRIPTEN}/sdk/bin/node ${HALFPIXEL_EMSCRIPTEN}/sdk/bin/npm pack --offline --silent
    --pack-destination ${PROJECT_BINARY_DIR}
  WORKING_DIRECTORY ${package})
add_dependencies(halfpixel_package halfpixel_scripts)

set(formats onnx tflite mnn paddle)
foreach(format IN LISTS formats)
  # It takes the place of the runtime's own copy of the file, and the linker then drops the other readers.
  add_library(halfpixel_only_${format} OBJECT ${PROJECT_SOURCE_DIR}/src/runtime/formats.cpp)
  set(others ${formats})
  list(REMOVE_ITEM others ${format})
  list(JOIN others , others)
  target_compile_definitions(halfpixel_only_${format} PRIVATE HALFPIXEL_LEFT_OUT="${others}")
  target_link_libraries(halfpixel_only_${format} PUBLIC halfpixel_api)
  halfpixel_optimize(halfpixel_only_${format} s)
  halfpixel_engines(${format} halfpixel_only_${format} exports.txt)
endforeach()
halfpixel_engines(all halfpixel_api all_exports.txt)
