halfpixel_folder(core)
target_include_directories(halfpixel_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(halfpixel_core SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_link_libraries(halfpixel_core PUBLIC Threads::Threads)
# These are mostly for messages. The second holds all of fmt.
halfpixel_keep_small(limits.cpp text.cpp)
