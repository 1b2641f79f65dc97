package org.halfpixel;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** A list of C structs as native code returns it: each one's numbers, and each one's texts. */
final class Rows {
  interface Maker<T> {
    T make(double[] numbers, String[] texts);
  }

  private Rows() {}

  static <T> List<T> read(Object[] rows, Maker<T> maker) {
    List<T> made = new ArrayList<>(rows.length / 2);
    for (int row = 0; row < rows.length; row += 2) {
      byte[][] encoded = (byte[][]) rows[row + 1];
      String[] texts = new String[encoded.length];
      for (int i = 0; i < texts.length; ++i) texts[i] = Native.text(encoded[i]);
      made.add(maker.make((double[]) rows[row], texts));
    }
    return Collections.unmodifiableList(made);
  }
}
