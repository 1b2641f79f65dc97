package org.halfpixel;

import org.jetbrains.annotations.NotNull;

/** Gives each pixel of a frame a class. Calls from several threads take turns. */
public final class Segmenter implements AutoCloseable {
  private final Runner runner;

  public Segmenter(@NotNull Model model, @NotNull Recipe recipe) {
    this(model, recipe, new SessionOptions());
  }

  /** Runs the model once on a blank image, and throws if it does not fit the recipe. */
  public Segmenter(@NotNull Model model, @NotNull Recipe recipe, @NotNull SessionOptions options) {
    runner = new Runner("segmenter", Task.SEGMENT, model, recipe, options);
  }

  public @NotNull Segmentation segment(@NotNull Frame frame) {
    byte[] mask = new byte[frame.getWidth() * frame.getHeight()];
    Object[] rows = runner.call(segmenter -> Native.segment(segmenter, frame.planes, frame.layout, mask));
    return new Segmentation(mask, Rows.read(rows, Area::new));
  }

  @Override
  public void close() {
    runner.handle.close();
  }
}
