halfpixel_folder(plan USES graph)
