package org.halfpixel;

import java.util.Locale;
import org.jetbrains.annotations.NotNull;

/** A class that appears in a mask. */
public final class Area {
  private final int index;
  private final float share;
  private final String label;

  Area(double[] numbers, String[] texts) {
    index = (int) numbers[0];
    share = (float) numbers[1];
    label = texts[0];
  }

  /** The class's number in the mask. */
  public int getIndex() {
    return index;
  }

  /** Of the frame's pixels. */
  public float getShare() {
    return share;
  }

  public @NotNull String getLabel() {
    return label;
  }

  @Override
  public @NotNull String toString() {
    return String.format(Locale.ROOT, "%s %.2f", label, share);
  }
}
