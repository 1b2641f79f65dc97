halfpixel_folder(ops USES core)
