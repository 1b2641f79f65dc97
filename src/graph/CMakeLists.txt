halfpixel_folder(graph USES ops)
# These only spell out formulas, while a model loads.
halfpixel_keep_small(custom.cpp detection.cpp priors.cpp subgraph.cpp yolo.cpp)
