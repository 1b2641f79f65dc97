halfpixel_folder(runtime USES mnn onnx paddle tflite passes offload reference cpu)
# These open a model, word its errors, or keep a profile.
halfpixel_keep_small(backends.cpp formats.cpp input_checks.cpp loaded_model.cpp profiler.cpp)
