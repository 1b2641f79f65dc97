halfpixel_folder(reference USES plan)
