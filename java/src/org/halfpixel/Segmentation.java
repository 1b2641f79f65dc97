package org.halfpixel;

import java.util.List;
import org.jetbrains.annotations.NotNull;

/** The class of each pixel of a frame. */
public final class Segmentation {
  private final byte[] mask;
  private final List<Area> areas;

  Segmentation(byte[] mask, List<Area> areas) {
    this.mask = mask;
    this.areas = areas;
  }

  /** Unsigned, of the frame's size, and row by row with no gaps. It is not a copy. */
  public @NotNull byte[] getMask() {
    return mask;
  }

  /** The classes that appear, largest first. */
  public @NotNull List<@NotNull Area> getAreas() {
    return areas;
  }
}
