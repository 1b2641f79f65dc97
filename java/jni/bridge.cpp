#include "bridge.hpp"

namespace halfpixel::jni {
namespace {

jobjectArray new_array(JNIEnv* env, const char* element_class, size_t length) {
  const Local<jclass> type(env, allocated(env->FindClass(element_class)));
  return allocated(env->NewObjectArray(static_cast<jsize>(length), type.get(), nullptr));
}

// Takes the reference over.
void set_element(JNIEnv* env, jobjectArray array, size_t index, jobject element) {
  const Local<jobject> owned(env, element);
  env->SetObjectArrayElement(array, static_cast<jsize>(index), owned.get());
}

}  // namespace

void raise(JNIEnv* env, halfpixel_status status, std::string_view message) noexcept {
  try {
    jclass native = allocated(env->FindClass("org/halfpixel/Native"));
    jmethodID fail = allocated(env->GetStaticMethodID(native, "fail", "(I[B)V"));
    env->CallStaticVoidMethod(native, fail, status, to_java(env, message));
  } catch (const Raised&) {  // NOLINT(bugprone-empty-catch): Java's own is pending.
  }
}

void check(JNIEnv* env, halfpixel_status status) {
  if (status == HALFPIXEL_OK) return;
  raise(env, status, halfpixel_last_error());
  throw Raised();
}

Text::Text(JNIEnv* env, jbyteArray utf8) {
  if (utf8 == nullptr) return;
  const jsize length = env->GetArrayLength(utf8);
  std::string& text = text_.emplace(length, '\0');
  env->GetByteArrayRegion(utf8, 0, length, reinterpret_cast<jbyte*>(text.data()));
}

std::vector<Text> texts(JNIEnv* env, jobjectArray list) {
  std::vector<Text> copies;
  const jsize count = env->GetArrayLength(list);
  copies.reserve(count);
  for (jsize i = 0; i < count; ++i) copies.emplace_back(env, Local<jbyteArray>(env, list, i).get());
  return copies;
}

std::vector<jint> integers(JNIEnv* env, jintArray array) {
  const jsize length = env->GetArrayLength(array);
  std::vector<jint> copy(length);
  env->GetIntArrayRegion(array, 0, length, copy.data());
  return copy;
}

std::span<uint8_t> buffer_at(JNIEnv* env, jobjectArray buffers, jsize index) {
  const Local<jobject> buffer(env, buffers, index);
  auto* first = static_cast<uint8_t*>(env->GetDirectBufferAddress(buffer.get()));
  return {first, static_cast<size_t>(env->GetDirectBufferCapacity(buffer.get()))};
}

jbyteArray to_java(JNIEnv* env, std::string_view utf8) {
  const auto length = static_cast<jsize>(utf8.size());
  jbyteArray bytes = allocated(env->NewByteArray(length));
  env->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte*>(utf8.data()));
  return bytes;
}

jobjectArray to_java(JNIEnv* env, std::span<const std::string> list) {
  jobjectArray array = new_array(env, "[B", list.size());
  for (size_t i = 0; i < list.size(); ++i) set_element(env, array, i, to_java(env, list[i]));
  return array;
}

jobjectArray to_java(JNIEnv* env, std::span<const Row> rows) {
  jobjectArray array = new_array(env, "java/lang/Object", 2 * rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto count = static_cast<jsize>(rows[i].numbers.size());
    jdoubleArray numbers = allocated(env->NewDoubleArray(count));
    env->SetDoubleArrayRegion(numbers, 0, count, rows[i].numbers.data());
    set_element(env, array, 2 * i, numbers);
    set_element(env, array, 2 * i + 1, to_java(env, rows[i].texts));
  }
  return array;
}

}  // namespace halfpixel::jni
