// Where a program's output goes. A function that gives a stream gives null on failure, with the cause in errno.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>

namespace halfpixel::platform {

// A device and an inode: the same under each of a file's names.
using FileId = std::pair<uint64_t, uint64_t>;
std::optional<FileId> file_id(const std::filesystem::path& path);

bool is_terminal(std::FILE* stream);
// False if that is a terminal or another character device.
bool is_standard_output(const std::filesystem::path& path);
// A second stream to it, which may be closed. Opening it by name would empty a file that the shell appends to.
std::FILE* open_standard_output();
// Whether this link stands for an open descriptor, as /dev/fd/3 does.
bool names_a_descriptor(const std::filesystem::path& link);

// Creates `path`, which must not exist, to take the place of `old`. If there is such a file, the new one gets its owner
// and permissions as far as it may, and is never more open.
std::FILE* create_successor(const std::filesystem::path& path, const std::filesystem::path& old);

}  // namespace halfpixel::platform
