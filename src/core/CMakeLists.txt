find_package(Threads REQUIRED)
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)

halfpixel_folder(core)
target_include_directories(halfpixel_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(halfpixel_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_link_libraries(halfpixel_core PUBLIC Threads::Threads)
