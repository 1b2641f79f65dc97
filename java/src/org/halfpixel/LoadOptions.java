package org.halfpixel;

import java.io.File;
import java.util.Objects;
import org.jetbrains.annotations.NotNull;

/** How to load a model. It is immutable: each method gives a copy with one thing changed. */
public final class LoadOptions {
  private final String params;
  private final String signature;
  private final String cache;

  public LoadOptions() {
    this(null, null, null);
  }

  private LoadOptions(String params, String signature, String cache) {
    this.params = params;
    this.signature = signature;
    this.cache = cache;
  }

  /** A Paddle program's parameters, if they are not beside it. */
  public @NotNull LoadOptions withParams(@NotNull File file) {
    return new LoadOptions(file.getPath(), signature, cache);
  }

  /** One of a TFLite file's signatures, rather than its first graph. */
  public @NotNull LoadOptions withSignature(@NotNull String name) {
    return new LoadOptions(params, Objects.requireNonNull(name), cache);
  }

  /** A folder that keeps a large model's packed weights, for a quicker start. */
  public @NotNull LoadOptions withCache(@NotNull File folder) {
    return new LoadOptions(params, signature, folder.getPath());
  }

  byte[][] encoded() {
    return new byte[][] {Native.utf8(params), Native.utf8(signature), Native.utf8(cache)};
  }
}
