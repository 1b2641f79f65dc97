package org.halfpixel;

import java.util.Locale;
import org.jetbrains.annotations.NotNull;

/** A class that a frame may show. */
public final class Classification {
  private final int index;
  private final float score;
  private final String label;

  Classification(double[] numbers, String[] texts) {
    index = (int) numbers[0];
    score = (float) numbers[1];
    label = texts[0];
  }

  /** Among the model's scores. */
  public int getIndex() {
    return index;
  }

  public float getScore() {
    return score;
  }

  public @NotNull String getLabel() {
    return label;
  }

  @Override
  public @NotNull String toString() {
    return String.format(Locale.ROOT, "%s %.2f", label, score);
  }
}
