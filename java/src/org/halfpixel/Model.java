package org.halfpixel;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jetbrains.annotations.NotNull;

/** An ONNX, TFLite, MNN or Paddle model, which any number of threads may share. Its content decides the format. */
public final class Model implements AutoCloseable {
  final Handle handle;
  private final String format;
  private final List<ValueInfo> inputs;
  private final List<ValueInfo> outputs;

  private Model(long address) {
    handle = new Handle("model", address, Native::modelFree);
    format = Native.text(handle.call(Native::modelFormat));
    inputs = Rows.read(handle.call(model -> Native.modelValues(model, false)), ValueInfo::new);
    outputs = Rows.read(handle.call(model -> Native.modelValues(model, true)), ValueInfo::new);
  }

  public static @NotNull Model load(@NotNull File file) {
    return load(file, new LoadOptions());
  }

  public static @NotNull Model load(@NotNull File file, @NotNull LoadOptions options) {
    return new Model(Native.modelLoad(Native.utf8(file.getPath()), options.encoded()));
  }

  /** Copies the bytes, as of an Android asset. */
  public static @NotNull Model fromBytes(@NotNull byte[] bytes) {
    return fromBytes(ByteBuffer.wrap(bytes));
  }

  /** Copies the bytes from the buffer's position to its limit. */
  public static @NotNull Model fromBytes(@NotNull ByteBuffer bytes) {
    return fromBytes(bytes, new LoadOptions());
  }

  public static @NotNull Model fromBytes(@NotNull ByteBuffer bytes, @NotNull LoadOptions options) {
    return new Model(Native.modelFromFiles(null, new ByteBuffer[] {Native.direct(bytes)}, options.encoded()));
  }

  /** Copies a model's own file, and those that hold its weights, by the names that it knows them by. */
  public static @NotNull Model fromBytes(@NotNull ByteBuffer bytes,
                                         @NotNull Map<@NotNull String, @NotNull ByteBuffer> weights,
                                         @NotNull LoadOptions options) {
    List<String> names = new ArrayList<>(Collections.singletonList("the model"));
    List<ByteBuffer> files = new ArrayList<>(Collections.singletonList(Native.direct(bytes)));
    for (Map.Entry<String, ByteBuffer> file : weights.entrySet()) {
      names.add(file.getKey());
      files.add(Native.direct(file.getValue()));
    }
    return new Model(Native.modelFromFiles(Native.utf8(names), files.toArray(new ByteBuffer[0]), options.encoded()));
  }

  /** "onnx", "tflite", "mnn" or "paddle". */
  public @NotNull String getFormat() {
    return format;
  }

  public @NotNull List<@NotNull ValueInfo> getInputs() {
    return inputs;
  }

  public @NotNull List<@NotNull ValueInfo> getOutputs() {
    return outputs;
  }

  /** What was made from it goes on working. */
  @Override
  public void close() {
    handle.close();
  }
}
