import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;

import java.awt.image.BufferedImage;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import javax.imageio.ImageIO;
import org.halfpixel.Classification;
import org.halfpixel.Classifier;
import org.halfpixel.Detection;
import org.halfpixel.Detector;
import org.halfpixel.Frame;
import org.halfpixel.Model;
import org.halfpixel.Recipe;
import org.halfpixel.Segmentation;
import org.halfpixel.Segmenter;
import org.halfpixel.Tensor;
import org.junit.Test;

public final class FrameTest {
  // Wider and taller than the strips in which frames are turned.
  private static final int WIDTH = 70;
  private static final int HEIGHT = 66;
  private static final int STRIDE = 4 * WIDTH + 5;
  private static final Model PIXELS = Fixtures.load("pixels.onnx");

  private interface Picture {
    double channel(int x, int y, int channel);
  }

  @Test
  public void packedFormatsAtEveryTurn() {
    ByteBuffer bytes = noise(STRIDE * HEIGHT);
    Map<Frame.Format, Picture> pictures = new HashMap<>();
    pictures.put(Frame.Format.RGB, (x, y, c) -> at(bytes, y * STRIDE + 3 * x + c));
    pictures.put(Frame.Format.BGR, (x, y, c) -> at(bytes, y * STRIDE + 3 * x + 2 - c));
    pictures.put(Frame.Format.RGBA, (x, y, c) -> at(bytes, y * STRIDE + 4 * x + c));
    pictures.put(Frame.Format.BGRA, (x, y, c) -> at(bytes, y * STRIDE + 4 * x + 2 - c));
    pictures.put(Frame.Format.GREY, (x, y, c) -> at(bytes, y * STRIDE + x));
    pictures.forEach((format, picture) -> assertShows(Frame.of(bytes, WIDTH, HEIGHT, format, STRIDE), picture, 0));
  }

  /** Pairs in either order, separate planes with and without gaps, and each ends with its last sample. */
  @Test
  public void everyLayoutOfYuv420AtEveryTurn() {
    ByteBuffer bytes = noise(3 * STRIDE * HEIGHT);
    int start = STRIDE * HEIGHT;
    int[][] layouts = {{start, start + 1, 2}, {start + 1, start, 2}, {start, 2 * start, 1}, {start, 2 * start, 2}};
    for (int[] layout : layouts) {
      int step = layout[2];
      int length = (HEIGHT / 2 - 1) * STRIDE + (WIDTH / 2 - 1) * step + 1;
      ByteBuffer u = bytes.slice(layout[0], length);
      ByteBuffer v = bytes.slice(layout[1], length);
      assertShows(Frame.ofYuv420(WIDTH, HEIGHT, bytes, STRIDE, u, v, STRIDE, step), yuv(bytes, u, v, STRIDE, step), 1);
    }
  }

  @Test
  public void nv12AndNv21InOneBuffer() {
    int even = STRIDE + 1;
    ByteBuffer bytes = noise(STRIDE * HEIGHT + even * HEIGHT / 2);
    ByteBuffer first = bytes.duplicate().position(STRIDE * HEIGHT).slice();
    ByteBuffer second = first.duplicate().position(1).slice();
    assertShows(Frame.of(bytes, WIDTH, HEIGHT, Frame.Format.NV12, STRIDE), yuv(bytes, first, second, even, 2), 1);
    assertShows(Frame.of(bytes, WIDTH, HEIGHT, Frame.Format.NV21, STRIDE), yuv(bytes, second, first, even, 2), 1);
  }

  @Test
  public void coloursAndNormalisationReachTheLibrary() {
    Frame frame = Frame.of(ByteBuffer.wrap(new byte[] {16, -128, -128}), 1, 1, Frame.Format.NV12);
    assertArrayEquals(new byte[] {16, 16, 16}, rgb(frame));
    assertArrayEquals(new byte[3], rgb(frame.withColors(Frame.Colors.BT601_LIMITED)));
    Frame one = Frame.ofArgb(new int[] {0xFF0A141E}, 1, 1);
    Tensor tensor = one.toTensor(Fixtures.load("channels.onnx"), 0, new float[] {2, 0, 0}, new float[] {4, 1, 1}, true);
    assertEquals((30 - 2) / 4, tensor.toFloatArray()[0], 1e-5);
  }

  @Test
  public void frameThatItsBuffersCannotHoldIsRefused() {
    ByteBuffer six = noise(6);
    int most = Integer.MAX_VALUE;
    Fixtures.assertInvalid("needs 12 bytes", () -> Frame.of(six, 2, 2, Frame.Format.RGB));
    Fixtures.assertInvalid("V plane needs 3 bytes", () -> Frame.of(noise(11), 4, 2, Frame.Format.NV12, 4));
    Fixtures.assertInvalid("row stride", () -> Frame.of(six, 2, 2, Frame.Format.GREY, -2));
    Fixtures.assertInvalid("row stride", () -> Frame.of(six, most, most, Frame.Format.RGBA));
    Fixtures.assertInvalid("needs", () -> Frame.of(six, 1, most, Frame.Format.GREY, most));
    Fixtures.assertInvalid("0x2 pixels", () -> Frame.of(six, 0, 2, Frame.Format.GREY));
    Fixtures.assertInvalid("pixel stride", () -> Frame.ofYuv420(2, 2, six, 2, six, six, 2, 0));
    Fixtures.assertInvalid("90 degrees", () -> Frame.of(six, 1, 1, Frame.Format.GREY).rotated(45));
    Fixtures.assertInvalid("even size", () -> Frame.of(six, 1, 1, Frame.Format.NV12).rotated(90));
    Frame frame = Frame.of(six, 1, 1, Frame.Format.GREY);
    Fixtures.assertInvalid("three entries", () -> frame.toTensor(PIXELS, 0, new float[1], null, false));
    Fixtures.assertInvalid("no input 1", () -> frame.toTensor(PIXELS, 1, null, null, false));
  }

  @Test
  public void detectorFindsTheFaceFromACameraOnItsSide() throws IOException {
    BufferedImage photo = ImageIO.read(new File(Fixtures.ROOT, "astronaut.png"));
    int side = photo.getWidth();
    ByteBuffer luma = ByteBuffer.allocateDirect(side * side);
    ByteBuffer u = ByteBuffer.allocateDirect(side * side / 4);
    ByteBuffer v = ByteBuffer.allocateDirect(side * side / 4);
    for (int i = 0; i < side * side; ++i) {
      int x = i % side;
      int y = i / side;
      int argb = photo.getRGB(side - 1 - y, x);
      int red = argb >> 16 & 255;
      int blue = argb & 255;
      double grey = 0.299 * red + 0.587 * (argb >> 8 & 255) + 0.114 * blue;
      luma.put(i, (byte) Math.round(grey));
      u.put(y / 2 * side / 2 + x / 2, (byte) Math.round(128 + (blue - grey) / 1.772));
      v.put(y / 2 * side / 2 + x / 2, (byte) Math.round(128 + (red - grey) / 1.402));
    }
    Model model = Model.load(new File(Fixtures.ROOT, "face_detection_short_range.tflite"));
    Frame frame = Frame.ofYuv420(side, side, luma, side, u, v, side / 2, 1).rotated(90);
    List<Detection> faces = new Detector(model, Recipe.builtin("blazeface")).detect(frame);
    assertEquals(1, faces.size());
    Detection face = faces.get(0);
    assertEquals("face", face.getLabel());
    float[] box = {face.getLeft(), face.getTop(), face.getRight(), face.getBottom()};
    assertArrayEquals(new float[] {178, 81, 272, 175}, box, 4); // MediaPipe's.
  }

  @Test
  public void classifierAndSegmenterNameTheBrightestChannel() {
    Recipe classes = Recipe.load(Fixtures.file("recipe.toml"));
    Frame blue = Frame.ofArgb(new int[] {0xFF0000FF}, 1, 1);
    Classification best = new Classifier(Fixtures.load("colour.onnx"), classes).classify(blue).get(0);
    assertEquals(List.of(2, Fixtures.NAME), List.of(best.getIndex(), best.getLabel()));

    int[] pixels = new int[24];
    byte[] expected = new byte[24];
    for (int i = 0; i < 24; ++i) {
      pixels[i] = i < 6 ? 0xFF00FF00 : 0xFF0000FF;
      expected[i] = (byte) (i < 6 ? 1 : 2);
    }
    Recipe regions = Recipe.parse("task = 'segment'").withLabelFile(Fixtures.file("labels.txt"));
    Segmentation found = new Segmenter(Fixtures.load("channels.onnx"), regions).segment(Frame.ofArgb(pixels, 6, 4));
    assertArrayEquals(expected, found.getMask());
    assertEquals("[" + Fixtures.NAME + " 0.75, green 0.25]", found.getAreas().toString());
  }

  private static ByteBuffer noise(int count) {
    byte[] bytes = new byte[count];
    new Random(count).nextBytes(bytes);
    return ByteBuffer.allocateDirect(count).put(bytes).rewind();
  }

  private static int at(ByteBuffer bytes, int index) {
    return bytes.get(index) & 255;
  }

  /** BT.601 at full range, as JPEG defines it. */
  private static Picture yuv(ByteBuffer luma, ByteBuffer u, ByteBuffer v, int chromaStride, int step) {
    return (x, y, channel) -> {
      int place = y / 2 * chromaStride + x / 2 * step;
      int cb = at(u, place) - 128;
      int cr = at(v, place) - 128;
      double[] offsets = {1.402 * cr, -0.344136 * cb - 0.714136 * cr, 1.772 * cb};
      return Math.max(0, Math.min(255, at(luma, y * STRIDE + x) + offsets[channel]));
    };
  }

  private static byte[] rgb(Frame frame) {
    return frame.toTensor(PIXELS, 0, null, null, false).toByteArray();
  }

  private static void assertShows(Frame stored, Picture picture, double tolerance) {
    for (int turns = 0; turns < 4; ++turns) {
      Frame frame = stored.rotated(-90).rotated(90 + 90 * turns);
      byte[] actual = rgb(frame);
      assertEquals(3 * WIDTH * HEIGHT, actual.length);
      for (int i = 0; i < actual.length; ++i) {
        int x = i / 3 % frame.getWidth();
        int y = i / 3 / frame.getWidth();
        int[][] sources = {{x, y}, {y, HEIGHT - 1 - x}, {WIDTH - 1 - x, HEIGHT - 1 - y}, {WIDTH - 1 - y, x}};
        assertEquals(picture.channel(sources[turns][0], sources[turns][1], i % 3), actual[i] & 255, tolerance);
      }
    }
  }
}
