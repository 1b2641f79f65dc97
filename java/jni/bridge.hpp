// What the JNI functions share. They are the C API, call for call, and Native.java declares them.
//
// JNI forbids nearly every call while a Java exception is pending. So whatever raises one also throws `Raised`, which
// unwinds to the `guarded` around the whole function.
#pragma once

#include <halfpixel/halfpixel.h>
#include <jni.h>

#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "org_halfpixel_Native.h"

namespace halfpixel::jni {

struct Raised {};

// Leaves a HalfpixelException pending, or else whatever went wrong in making it.
void raise(JNIEnv* env, halfpixel_status status, std::string_view message) noexcept;

// Raises the C API's last error, unless all is well.
void check(JNIEnv* env, halfpixel_status status);

template <class Work>
auto guarded(JNIEnv* env, const Work& work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): Java's own is pending.
  } catch (const std::bad_alloc&) {
    raise(env, HALFPIXEL_OVER_LIMIT, "out of memory");
  } catch (const std::exception& error) {
    raise(env, HALFPIXEL_INTERNAL, error.what());
  }
  return decltype(work())();
}

template <class T>
T* pointer(jlong address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// The handle that a function of the C API makes, which takes the place for it last.
template <class Handle, class Make, class... Arguments>
jlong create(JNIEnv* env, Make make, Arguments... arguments) {
  Handle* handle = nullptr;
  check(env, make(arguments..., &handle));
  return reinterpret_cast<jlong>(handle);
}

// For what JNI allocates, which is null only with an exception pending.
template <class Reference>
Reference allocated(Reference reference) {
  if (reference == nullptr) throw Raised();
  return reference;
}

// A local reference, of which Android's older versions allow only 512 at once.
template <class Reference>
class Local {
 public:
  Local(JNIEnv* env, jobject reference) : env_(env), reference_(static_cast<Reference>(reference)) {}
  Local(JNIEnv* env, jobjectArray array, jsize index) : Local(env, env->GetObjectArrayElement(array, index)) {}
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
  ~Local() { env_->DeleteLocalRef(reference_); }

  Reference get() const { return reference_; }

 private:
  JNIEnv* env_;
  Reference reference_;
};

// A copy of what Native.utf8 made, which may be null.
class Text {
 public:
  Text(JNIEnv* env, jbyteArray utf8);
  const char* c_str() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

std::vector<Text> texts(JNIEnv* env, jobjectArray list);
std::vector<jint> integers(JNIEnv* env, jintArray array);

// The memory of one of these direct buffers. It lasts for the call, since the array is an argument.
std::span<uint8_t> buffer_at(JNIEnv* env, jobjectArray buffers, jsize index);

jbyteArray to_java(JNIEnv* env, std::string_view utf8);
jobjectArray to_java(JNIEnv* env, std::span<const std::string> list);

// One struct, as Rows.java reads it.
struct Row {
  std::vector<double> numbers;
  std::vector<std::string> texts;
};

jobjectArray to_java(JNIEnv* env, std::span<const Row> rows);

template <class Struct, class MakeRow>
jobjectArray rows_of(JNIEnv* env, const Struct* first, size_t count, const MakeRow& make_row) {
  std::vector<Row> rows;
  for (const Struct& one : std::span(first, count)) rows.push_back(make_row(one));
  return to_java(env, rows);
}

}  // namespace halfpixel::jni
