import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import org.halfpixel.HalfpixelException;
import org.halfpixel.Model;
import org.halfpixel.Session;
import org.halfpixel.SessionOptions;
import org.halfpixel.Tensor;
import org.junit.function.ThrowingRunnable;

/** The files that java_suite.py writes. */
final class Fixtures {
  static final String NAME = "модель 模型 é 🙂";
  static final File ROOT = new File(System.getProperty("files"));

  private Fixtures() {}

  static File file(String name) {
    return new File(ROOT, NAME + "/" + name);
  }

  static Model load(String name) {
    return Model.load(file(name));
  }

  static Session session(String name, SessionOptions options) {
    try (Model model = load(name)) {
      return new Session(model, options);
    }
  }

  static Session session(String name) {
    return session(name, new SessionOptions());
  }

  static Tensor floats(float... values) {
    return Tensor.of(values, values.length);
  }

  static void assertHolds(Tensor tensor, float... values) {
    assertArrayEquals(values, tensor.toFloatArray(), 0);
  }

  static void assertInvalid(String words, ThrowingRunnable work) {
    HalfpixelException error = assertThrows(HalfpixelException.class, work);
    assertEquals(HalfpixelException.Kind.INVALID, error.getKind());
    assertTrue(error.getMessage(), error.getMessage().contains(words));
  }
}
