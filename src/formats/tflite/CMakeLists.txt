find_program(FLATC flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/tflite/schema_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/tflite ${CMAKE_CURRENT_SOURCE_DIR}/schema.fbs
  DEPENDS schema.fbs
  VERBATIM)

# Reading and verifying need only FlatBuffers' headers.
halfpixel_folder(tflite USES graph)
target_sources(halfpixel_tflite PRIVATE ${generated}/tflite/schema_generated.h)
target_include_directories(halfpixel_tflite SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE_DIR})
target_compile_definitions(halfpixel_tflite PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
