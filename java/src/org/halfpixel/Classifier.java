package org.halfpixel;

import java.util.List;
import org.jetbrains.annotations.NotNull;

/** Says what a frame shows. Calls from several threads take turns. */
public final class Classifier implements AutoCloseable {
  private final Runner runner;

  public Classifier(@NotNull Model model, @NotNull Recipe recipe) {
    this(model, recipe, new SessionOptions());
  }

  /** Runs the model once on a blank image, and throws if it does not fit the recipe. */
  public Classifier(@NotNull Model model, @NotNull Recipe recipe, @NotNull SessionOptions options) {
    runner = new Runner("classifier", Task.CLASSIFY, model, recipe, options);
  }

  /** Best first. */
  public @NotNull List<@NotNull Classification> classify(@NotNull Frame frame) {
    Object[] rows = runner.call(classifier -> Native.classify(classifier, frame.planes, frame.layout));
    return Rows.read(rows, Classification::new);
  }

  @Override
  public void close() {
    runner.handle.close();
  }
}
