package org.halfpixel;

import java.util.Arrays;
import org.jetbrains.annotations.NotNull;

/** One of a model's inputs or outputs. */
public final class ValueInfo {
  /** A dimension that the model leaves open. */
  public static final long UNKNOWN = -1;

  private final String name;
  private final DType type;
  private final float scale;
  private final int zeroPoint;
  private final long[] shape;

  ValueInfo(double[] numbers, String[] texts) {
    name = texts[0];
    type = DType.values()[(int) numbers[0]];
    scale = (float) numbers[1];
    zeroPoint = (int) numbers[2];
    shape = Arrays.stream(numbers).skip(3).mapToLong(dimension -> (long) dimension).toArray();
  }

  public @NotNull String getName() {
    return name;
  }

  public @NotNull DType getType() {
    return type;
  }

  public @NotNull long[] getShape() {
    return shape.clone();
  }

  /** An element q of a quantised value stands for scale * (q - zeroPoint). The scale is 0 if the file gives none. */
  public float getScale() {
    return scale;
  }

  public int getZeroPoint() {
    return zeroPoint;
  }

  @Override
  public @NotNull String toString() {
    return name + ": " + type + " " + Arrays.toString(shape);
  }
}
