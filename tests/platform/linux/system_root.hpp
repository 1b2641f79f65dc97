#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "platform/subprocess/process.hpp"

namespace halfpixel::platform {

// A made-up /proc and /sys.
class SystemRootTest : public testing::Test {
 protected:
  const std::filesystem::path& root() const { return root_.path(); }

  void write(const std::filesystem::path& name, const std::string& content) const {
    std::filesystem::create_directories((root() / name).parent_path());
    std::ofstream(root() / name) << content;
  }

 private:
  ScratchFolder root_;
};

}  // namespace halfpixel::platform
