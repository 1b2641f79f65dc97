package org.halfpixel;

import org.jetbrains.annotations.NotNull;

/** Something that runs models, such as "cpu". */
public final class Backend {
  private final boolean isAvailable;
  private final String name;
  private final String reason;
  private final String detail;

  Backend(double[] numbers, String[] texts) {
    isAvailable = numbers[0] != 0;
    name = texts[0];
    reason = texts[1];
    detail = texts[2];
  }

  public @NotNull String getName() {
    return name;
  }

  public boolean isAvailable() {
    return isAvailable;
  }

  /** Why it cannot run here, or "". */
  public @NotNull String getReason() {
    return reason;
  }

  /** What it runs on, as in "neon". */
  public @NotNull String getDetail() {
    return detail;
  }

  @Override
  public @NotNull String toString() {
    return name + ": " + (isAvailable ? detail : reason);
  }
}
