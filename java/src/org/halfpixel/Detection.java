package org.halfpixel;

import java.util.Locale;
import org.jetbrains.annotations.NotNull;

/** An object that was found. Its box is in the frame's pixels, and within it. */
public final class Detection {
  private final float left;
  private final float top;
  private final float right;
  private final float bottom;
  private final float score;
  private final String label;

  Detection(double[] numbers, String[] texts) {
    left = (float) numbers[0];
    top = (float) numbers[1];
    right = (float) numbers[2];
    bottom = (float) numbers[3];
    score = (float) numbers[4];
    label = texts[0];
  }

  public float getLeft() {
    return left;
  }

  public float getTop() {
    return top;
  }

  public float getRight() {
    return right;
  }

  public float getBottom() {
    return bottom;
  }

  public float getScore() {
    return score;
  }

  public @NotNull String getLabel() {
    return label;
  }

  @Override
  public @NotNull String toString() {
    return String.format(Locale.ROOT, "%s %.2f %.0f %.0f %.0f %.0f", label, score, left, top, right, bottom);
  }
}
