import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.halfpixel.DType;
import org.halfpixel.Halfpixel;
import org.halfpixel.HalfpixelException;
import org.halfpixel.LoadOptions;
import org.halfpixel.Model;
import org.halfpixel.Session;
import org.halfpixel.SessionOptions;
import org.halfpixel.Tensor;
import org.halfpixel.ValueInfo;
import org.junit.Test;

public final class ModelTest {
  @Test
  public void namesInAnyScriptPassBothWays() {
    try (Model model = Fixtures.load("subtract.onnx"); Session session = new Session(model)) {
      ValueInfo second = model.getInputs().get(1);
      assertEquals("onnx", model.getFormat());
      assertEquals(Fixtures.NAME, second.getName());
      assertEquals(DType.FLOAT32, second.getType());
      assertArrayEquals(new long[] {ValueInfo.UNKNOWN}, second.getShape());
      Map<String, Tensor> inputs = Map.of(Fixtures.NAME, Fixtures.floats(1, 2), "a", Fixtures.floats(5, 9));
      Fixtures.assertHolds(session.run(inputs).get("🙂"), 4, 7);
    }
    Fixtures.assertInvalid(Fixtures.NAME, () -> Fixtures.load("missing.onnx"));
  }

  @Test
  public void nameThatCWouldReadAsAnotherIsRefused() {
    Fixtures.assertInvalid("zero character", () -> Fixtures.load("subtract.onnx\0.txt"));
    Fixtures.assertInvalid("surrogate", () -> Fixtures.load("\uD83D.onnx"));
  }

  @Test
  public void loadsFromMemory() throws IOException {
    byte[] bytes = Files.readAllBytes(new File(Fixtures.ROOT, "subtract.onnx").toPath());
    ByteBuffer within = ByteBuffer.allocateDirect(bytes.length + 3).position(3).put(bytes).position(3);
    for (Model model : List.of(Model.fromBytes(bytes), Model.fromBytes(within.asReadOnlyBuffer()))) {
      Fixtures.assertHolds(new Session(model).run(Fixtures.floats(3), Fixtures.floats(1)).get(0), 2);
    }
    assertThrows(HalfpixelException.class, () -> Model.fromBytes(new byte[0]));
    assertThrows(HalfpixelException.class, () -> Model.fromBytes(Arrays.copyOf(bytes, bytes.length / 2)));
  }

  @Test
  public void findsWeightsOnDiskOrInMemory() throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(new File(Fixtures.ROOT, "apart.onnx").toPath()));
    Model other = Model.fromBytes(bytes, Map.of("🙂.bin", Fixtures.floats(30, 40).getBuffer()), new LoadOptions());
    Fixtures.assertHolds(new Session(other).run(Fixtures.floats(1, 2)).get(0), 31, 42);
    Fixtures.assertHolds(Fixtures.session("apart.onnx").run(Fixtures.floats(1, 2)).get(0), 11, 22);
  }

  @Test
  public void loadOptionsReachTheLibrary() {
    LoadOptions options = new LoadOptions().withSignature("absent");
    Fixtures.assertInvalid("absent", () -> Model.load(Fixtures.file("sum.tflite"), options));
  }

  @Test
  public void directBuffersAreUsedInPlace() {
    ByteBuffer memory = ByteBuffer.allocateDirect(16).order(ByteOrder.nativeOrder());
    Tensor input = Tensor.wrap(memory.limit(8), DType.FLOAT32, 2);
    Tensor output = Tensor.wrap(memory.limit(16).position(8), DType.FLOAT32, 2);
    try (Session session = Fixtures.session("subtract.onnx")) {
      for (int i = 0; i < 2; ++i) {
        memory.putFloat(4, 10 + i);
        session.runInto(List.of(input, Fixtures.floats(1, 1)), List.of(output));
        assertEquals(9 + i, memory.getFloat(12), 0);
      }
    }
  }

  @Test
  public void wrongTensorsAreRefused() {
    ByteBuffer memory = ByteBuffer.allocateDirect(9);
    Fixtures.assertInvalid("not direct", () -> Tensor.wrap(ByteBuffer.allocate(4), DType.INT8, 4));
    Fixtures.assertInvalid("big-endian", () -> Tensor.wrap(memory, DType.INT16, 4));
    Fixtures.assertInvalid("takes 10 bytes", () -> Tensor.wrap(memory, DType.INT8, 10));
    Fixtures.assertInvalid("takes 6 values, got 2", () -> Tensor.of(new int[2], 2, 3));
    Fixtures.assertInvalid("open or negative", () -> Tensor.zeros(DType.INT8, -1, -1));
    Fixtures.assertInvalid("holds FLOAT32", () -> Fixtures.floats(1).toIntArray());
    assertThrows(HalfpixelException.class, () -> Tensor.zeros(DType.INT8, 1L << 32, 1L << 32));
    assertEquals(0, Tensor.zeros(DType.INT8, 1L << 40, 0).getSize());
  }

  @Test
  public void wrongRunsAreRefusedAndLeaveTheSessionUsable() {
    Session session = Fixtures.session("subtract.onnx");
    Tensor two = Fixtures.floats(1, 2);
    List<Tensor> inputs = List.of(two, two);
    ByteBuffer odd = ByteBuffer.allocateDirect(9).order(ByteOrder.nativeOrder()).position(1);
    ByteBuffer fixed = Fixtures.floats(0, 0).getBuffer().asReadOnlyBuffer().order(ByteOrder.nativeOrder());
    Fixtures.assertInvalid("2 inputs", () -> session.run(two));
    Fixtures.assertInvalid("got [b]", () -> session.run(Map.of("b", two)));
    Fixtures.assertInvalid("int32", () -> session.run(two, Tensor.of(new int[2], 2)));
    Fixtures.assertInvalid("align", () -> session.run(two, Tensor.wrap(odd, DType.FLOAT32, 2)));
    Fixtures.assertInvalid("1 outputs", () -> session.runInto(inputs, List.of()));
    Fixtures.assertInvalid("output", () -> session.runInto(inputs, List.of(Fixtures.floats(0))));
    Fixtures.assertInvalid("read-only", () -> session.runInto(inputs, List.of(Tensor.wrap(fixed, DType.FLOAT32, 2))));
    assertThrows(NullPointerException.class, () -> session.run(two, null));
    Fixtures.assertHolds(session.run(two, two).get(0), 0, 0);
  }

  @Test
  public void eachSessionHasItsOwnState() {
    Model model = Fixtures.load("sum.tflite");
    Session session = new Session(model);
    session.run(Fixtures.floats(1));
    Fixtures.assertHolds(session.run(Fixtures.floats(2)).get(0), 3);
    Fixtures.assertHolds(new Session(model).run(Fixtures.floats(5)).get(0), 5);
    session.reset();
    Fixtures.assertHolds(session.run(Fixtures.floats(7)).get(0), 7);
  }

  @Test
  public void seedFixesTheNoise() {
    assertArrayEquals(noise(-7), noise(-7), 0);
    assertFalse(Arrays.equals(noise(-7), noise(7)));
  }

  @Test
  public void listenerHearsOfABackendThatCannotRun() {
    String absent = Halfpixel.getBackends().stream().filter(one -> !one.isAvailable()).findFirst().get().getName();
    List<String> warnings = new ArrayList<>();
    SessionOptions options = new SessionOptions().withWarnings(warnings::add).withBackends(absent + ",cpu");
    Session session = Fixtures.session("subtract.onnx", options);
    Fixtures.assertHolds(session.run(Fixtures.floats(3), Fixtures.floats(1)).get(0), 2);
    assertEquals(1, warnings.size());
    assertTrue(warnings.get(0).contains(absent));
  }

  @Test
  public void tellsItsVersionAndLimits() {
    assertTrue(Halfpixel.getVersion().matches("\\d+\\.\\d+\\.\\d+"));
    long before = Halfpixel.getLimit("tensor_bytes");
    Halfpixel.setLimit("tensor_bytes", before - 1);
    assertEquals(before - 1, Halfpixel.getLimit("tensor_bytes"));
    Fixtures.assertInvalid("absent", () -> Halfpixel.getLimit("absent"));
  }

  private static float[] noise(long seed) {
    try (Session session = Fixtures.session("noise.onnx", new SessionOptions().withSeed(seed))) {
      return session.run(Tensor.zeros(DType.FLOAT32, 8)).get(0).toFloatArray();
    }
  }
}
