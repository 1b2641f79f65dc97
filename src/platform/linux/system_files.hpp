// The small text files of /proc and /sys. They are read on the way to a first answer, so without streams, which take
// longer to set up than the reading does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace halfpixel::platform {

// Empty if the file is missing, or forbidden.
std::string read_text(const std::string& path);

// Removes from `text` all up to and including the first separator, and returns what came before that.
std::string_view take_until(char separator, std::string_view& text);

// The number after `key`, on the first line that starts with it. It may be hexadecimal, with "0x". "max" is no number.
std::optional<int64_t> number_in(std::string_view text, std::string_view key = {});

inline std::optional<int64_t> read_number(const std::string& path) { return number_in(read_text(path)); }

}  // namespace halfpixel::platform
