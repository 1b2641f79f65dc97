// The process's settings, models and tensors.
#include "bridge.hpp"

using namespace halfpixel::jni;

namespace {

// It points into `given`, which is in the order of LoadOptions.encoded.
halfpixel_load_options load_options(const std::vector<Text>& given) {
  halfpixel_load_options options = {};
  options.struct_size = sizeof options;
  options.params = given[0].c_str();
  options.signature = given[1].c_str();
  options.cache = given[2].c_str();
  return options;
}

Row row_of(const halfpixel_value_info& value) {
  Row row = {{static_cast<double>(value.type.dtype), value.scale, static_cast<double>(value.zero_point)}, {value.name}};
  for (const int64_t dim : std::span(value.type.shape, value.type.rank))
    row.numbers.push_back(static_cast<double>(dim));
  return row;
}

}  // namespace

jbyteArray Java_org_halfpixel_Native_version(JNIEnv* env, jclass) {
  return guarded(env, [&] { return to_java(env, halfpixel_version()); });
}

jlong Java_org_halfpixel_Native_getLimit(JNIEnv* env, jclass, jbyteArray name) {
  return guarded(env, [&] {
    int64_t value = 0;
    check(env, halfpixel_get_limit(Text(env, name).c_str(), &value));
    return value;
  });
}

void Java_org_halfpixel_Native_setLimit(JNIEnv* env, jclass, jbyteArray name, jlong value) {
  guarded(env, [&] { check(env, halfpixel_set_limit(Text(env, name).c_str(), value)); });
}

jobjectArray Java_org_halfpixel_Native_backends(JNIEnv* env, jclass) {
  return guarded(env, [&] {
    const halfpixel_backend_info* backends = nullptr;
    size_t count = 0;
    check(env, halfpixel_backends(&backends, &count));
    return rows_of(env, backends, count, [](const halfpixel_backend_info& backend) {
      return Row{{static_cast<double>(backend.available)}, {backend.name, backend.reason, backend.detail}};
    });
  });
}

jlong Java_org_halfpixel_Native_modelLoad(JNIEnv* env, jclass, jbyteArray path, jobjectArray settings) {
  return guarded(env, [&] {
    const std::vector<Text> given = texts(env, settings);
    const halfpixel_load_options options = load_options(given);
    return create<halfpixel_model>(env, halfpixel_model_load, Text(env, path).c_str(), &options);
  });
}

jlong Java_org_halfpixel_Native_modelFromFiles(JNIEnv* env, jclass, jobjectArray file_names, jobjectArray buffers,
                                               jobjectArray settings) {
  return guarded(env, [&] {
    const std::vector<Text> given = texts(env, settings);
    const halfpixel_load_options options = load_options(given);
    if (file_names == nullptr) {
      const std::span<uint8_t> bytes = buffer_at(env, buffers, 0);
      return create<halfpixel_model>(env, halfpixel_model_from_bytes, bytes.data(), bytes.size(), &options);
    }
    const std::vector<Text> names = texts(env, file_names);
    std::vector<halfpixel_file> files;
    for (const Text& name : names) {
      const std::span<uint8_t> bytes = buffer_at(env, buffers, static_cast<jsize>(files.size()));
      files.push_back({name.c_str(), bytes.data(), bytes.size()});
    }
    return create<halfpixel_model>(env, halfpixel_model_from_files, files.data(), files.size(), &options);
  });
}

void Java_org_halfpixel_Native_modelFree(JNIEnv*, jclass, jlong model) {
  halfpixel_model_free(pointer<halfpixel_model>(model));
}

jbyteArray Java_org_halfpixel_Native_modelFormat(JNIEnv* env, jclass, jlong model) {
  return guarded(env, [&] { return to_java(env, halfpixel_model_format(pointer<halfpixel_model>(model))); });
}

jobjectArray Java_org_halfpixel_Native_modelValues(JNIEnv* env, jclass, jlong address, jboolean outputs) {
  return guarded(env, [&] {
    const auto* model = pointer<halfpixel_model>(address);
    const size_t count = outputs != 0 ? halfpixel_model_output_count(model) : halfpixel_model_input_count(model);
    const auto value_at = outputs != 0 ? halfpixel_model_output : halfpixel_model_input;
    std::vector<Row> rows(count);
    for (size_t i = 0; i < count; ++i) rows[i] = row_of(*value_at(model, i));
    return to_java(env, rows);
  });
}

jint Java_org_halfpixel_Native_tensorType(JNIEnv*, jclass, jlong tensor) {
  return halfpixel_tensor_dtype(pointer<halfpixel_tensor>(tensor));
}

jlongArray Java_org_halfpixel_Native_tensorShape(JNIEnv* env, jclass, jlong address) {
  return guarded(env, [&] {
    const auto* tensor = pointer<halfpixel_tensor>(address);
    const auto rank = static_cast<jsize>(halfpixel_tensor_rank(tensor));
    const int64_t* first = halfpixel_tensor_shape(tensor);
    const std::vector<jlong> dims(first, first + rank);
    jlongArray shape = allocated(env->NewLongArray(rank));
    env->SetLongArrayRegion(shape, 0, rank, dims.data());
    return shape;
  });
}

jobject Java_org_halfpixel_Native_tensorData(JNIEnv* env, jclass, jlong address) {
  const auto* tensor = pointer<halfpixel_tensor>(address);
  return env->NewDirectByteBuffer(halfpixel_tensor_data(tensor), static_cast<jlong>(halfpixel_tensor_bytes(tensor)));
}

void Java_org_halfpixel_Native_tensorFree(JNIEnv*, jclass, jlong tensor) {
  halfpixel_tensor_free(pointer<halfpixel_tensor>(tensor));
}
