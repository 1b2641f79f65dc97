#pragma once

#include <filesystem>

#include "core/file.hpp"
#include "formats/imported.hpp"

namespace halfpixel {

// Whether the file starts as an ONNX model does. It may still be truncated or damaged.
bool looks_like_onnx(const FileBytes& file);
// External data is looked for in `folder`.
Imported import_onnx(const FileBytes& file, const std::filesystem::path& folder);

}  // namespace halfpixel
