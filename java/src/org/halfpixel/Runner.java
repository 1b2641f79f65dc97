package org.halfpixel;

import java.util.function.Consumer;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;

/** What a session, a detector, a classifier and a segmenter share: calls take turns, and may leave warnings. */
final class Runner {
  private static final int NO_TASK = -1;

  final Handle handle;
  private final Consumer<String> onWarning;
  private final Object turn = new Object();

  Runner(Model model, SessionOptions options) {
    this("session", NO_TASK, options, () -> model.handle.call(address -> options.create(NO_TASK, address, 0)));
  }

  Runner(String what, Task task, Model model, Recipe recipe, SessionOptions options) {
    this(what, task.ordinal(), options,
         () -> model.handle.call(first -> recipe.handle.call(second -> options.create(task.ordinal(), first, second))));
  }

  private Runner(String what, int task, SessionOptions options, LongSupplier create) {
    onWarning = options.onWarning();
    try {
      handle = new Handle(what, create.getAsLong(), address -> Native.runnerFree(task, address));
    } finally {
      tellWarnings();
    }
  }

  <T> T call(LongFunction<T> work) {
    try {
      synchronized (turn) {
        return handle.call(work);
      }
    } finally {
      tellWarnings();
    }
  }

  /** Only after the native call, so that a listener may throw, or use the runner. */
  private void tellWarnings() {
    if (onWarning == null) return;
    for (byte[] warning : Native.takeWarnings()) onWarning.accept(Native.text(warning));
  }
}
