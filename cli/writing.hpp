// How files are written. Whether they may be is for Destinations to say.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace halfpixel::cli {

struct NewFile {
  std::filesystem::path path;
  std::string content;
};

// The files appear together and whole, or not at all: each is written under a hidden name and then renamed, and
// meanwhile a signal that would end the program waits. Streams come last. Missing folders are made, links are followed,
// and a replaced file keeps its permissions.
void write_files(std::span<const NewFile> files);

// A pipe, a socket, a device, or standard output wherever that leads.
bool is_stream(const std::filesystem::path& path);

}  // namespace halfpixel::cli
