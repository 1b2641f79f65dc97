package org.halfpixel;

import java.io.File;
import java.util.Objects;
import org.jetbrains.annotations.NotNull;

/** What a model's file does not say: how a photo becomes its input, and what its outputs mean. See docs/recipes.md. */
public final class Recipe implements AutoCloseable {
  final Handle handle;

  private Recipe(long address) {
    handle = new Handle("recipe", address, Native::recipeFree);
  }

  /** As in "blazeface". */
  public static @NotNull Recipe builtin(@NotNull String name) {
    return new Recipe(Native.recipeBuiltin(Native.utf8(Objects.requireNonNull(name))));
  }

  /** From a TOML file. */
  public static @NotNull Recipe load(@NotNull File file) {
    return new Recipe(Native.recipeLoad(Native.utf8(file.getPath())));
  }

  public static @NotNull Recipe parse(@NotNull String toml) {
    return new Recipe(Native.recipeParse(Native.utf8(Objects.requireNonNull(toml))));
  }

  /** From the normalisation and labels that a TFLite file carries. */
  public static @NotNull Recipe fromModel(@NotNull Model model, @NotNull Task task) {
    return model.handle.call(address -> new Recipe(Native.recipeFromModel(address, task.ordinal())));
  }

  /** A new recipe: this one, with the labels of a file. */
  public @NotNull Recipe withLabelFile(@NotNull File file) {
    return handle.call(address -> new Recipe(Native.recipeWithLabelFile(address, Native.utf8(file.getPath()))));
  }

  /** What was made from it goes on working. */
  @Override
  public void close() {
    handle.close();
  }
}
