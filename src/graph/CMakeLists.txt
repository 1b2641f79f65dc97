halfpixel_folder(graph USES ops)
