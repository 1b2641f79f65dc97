add_subdirectory(core)
add_subdirectory(ops)
add_subdirectory(graph)
