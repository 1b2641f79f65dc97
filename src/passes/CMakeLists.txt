halfpixel_folder(passes USES graph)
