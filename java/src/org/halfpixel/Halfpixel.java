package org.halfpixel;

import java.util.List;
import java.util.Objects;
import org.jetbrains.annotations.NotNull;

/** What concerns the whole process. */
public final class Halfpixel {
  private Halfpixel() {}

  /** As in "1.2.3". */
  public static @NotNull String getVersion() {
    return Native.text(Native.version());
  }

  /** It loads every plug-in, to ask it. */
  public static @NotNull List<@NotNull Backend> getBackends() {
    return Rows.read(Native.backends(), Backend::new);
  }

  /** By the names that SECURITY.md lists, as in "tensor_bytes". */
  public static long getLimit(@NotNull String name) {
    return Native.getLimit(Native.utf8(Objects.requireNonNull(name)));
  }

  public static void setLimit(@NotNull String name, long value) {
    Native.setLimit(Native.utf8(Objects.requireNonNull(name)), value);
  }
}
