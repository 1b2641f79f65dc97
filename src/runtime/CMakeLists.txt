halfpixel_folder(runtime USES onnx passes reference tflite)
