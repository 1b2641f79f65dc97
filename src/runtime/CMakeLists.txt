halfpixel_folder(runtime USES onnx tflite passes reference cpu)
