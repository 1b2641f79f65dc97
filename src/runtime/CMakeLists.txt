halfpixel_folder(runtime USES passes reference tflite)
