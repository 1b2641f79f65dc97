halfpixel_folder(api USES runtime vision)
