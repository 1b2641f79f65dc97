#pragma once

#include "bridge.hpp"

namespace halfpixel::jni {

// A Frame.java as the C API takes it, which is upright, with any chroma in pairs. What is not so already is copied.
class Frame {
 public:
  Frame(JNIEnv* env, jobjectArray planes, jintArray layout);
  const halfpixel_image* image() const { return &image_; }

 private:
  halfpixel_image image_ = {};
  std::vector<uint8_t> pixels_;
  std::vector<uint8_t> chroma_;
};

}  // namespace halfpixel::jni
