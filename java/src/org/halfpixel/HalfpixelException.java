package org.halfpixel;

import java.util.Locale;
import org.jetbrains.annotations.NotNull;

/** Every failure but a null argument and the use of what is closed. Its message names the cause and the remedy. */
public final class HalfpixelException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C API's statuses. */
  public enum Kind {
    /** A bad or damaged file, or a wrong argument. */
    INVALID,
    /** A valid model that needs something Halfpixel or the chosen backends lack. */
    UNSUPPORTED,
    /** Input past a stated limit, or no memory left. */
    OVER_LIMIT,
    DEVICE_FAULT,
    INTERNAL,
    CANCELLED;

    static Kind of(int status) {
      return values()[status - 1];
    }
  }

  private final Kind kind;

  HalfpixelException(Kind kind, String message) {
    super(message);
    this.kind = kind;
  }

  static HalfpixelException invalid(String format, Object... arguments) {
    return new HalfpixelException(Kind.INVALID, String.format(Locale.ROOT, format, arguments));
  }

  public @NotNull Kind getKind() {
    return kind;
  }
}
