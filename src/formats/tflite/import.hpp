#pragma once

#include "core/file.hpp"
#include "formats/imported.hpp"

namespace halfpixel {

// Whether the file starts as a TFLite model does. It may still be truncated or damaged.
bool looks_like_tflite(const FileBytes& file);
Imported import_tflite(const FileBytes& file);

}  // namespace halfpixel
