package org.halfpixel;

import java.nio.ByteBuffer;
import org.jetbrains.annotations.NotNull;
import org.jetbrains.annotations.Nullable;

/**
 * A photo or a camera's frame. It shares direct buffers from their positions on, and copies anything else.
 *
 * <p>So a frame made of a camera's buffers must not be used once the camera's image is closed.
 */
public final class Frame {
  /** One byte a channel. NV12 is a plane of luma, and then one of U, V pairs at half the size. NV21 has V first. */
  public enum Format {
    RGB(3),
    BGR(3),
    RGBA(4),
    BGRA(4),
    GREY(1),
    NV12(1),
    NV21(1);

    private final int pixelBytes;

    Format(int pixelBytes) {
      this.pixelBytes = pixelBytes;
    }
  }

  /** What luma and chroma stand for. Limited luma runs from 16 to 235, as in video. */
  public enum Colors { BT601_LIMITED, BT601_FULL, BT709_LIMITED, BT709_FULL }

  // The places in `layout`, as in java/jni/frame.cpp.
  private static final int WIDTH = 0;
  private static final int HEIGHT = 1;
  private static final int COLORS = 3;
  private static final int QUARTER_TURNS = 4;

  /** The pixels, or Y, U and V. Each has been checked to hold all that `layout` reads of it. */
  final ByteBuffer[] planes;
  final int[] layout;

  private Frame(ByteBuffer[] planes, int[] layout) {
    this.planes = planes;
    this.layout = layout;
  }

  /** With no gap between rows. */
  public static @NotNull Frame of(@NotNull ByteBuffer pixels, int width, int height, @NotNull Format format) {
    return of(pixels, width, height, format, (int) Math.min((long) width * format.pixelBytes, Integer.MAX_VALUE));
  }

  /** The stride is the bytes from one row to the next. Chroma follows the luma, with the same stride, made even. */
  public static @NotNull Frame of(@NotNull ByteBuffer pixels, int width, int height, @NotNull Format format,
                                  int stride) {
    ByteBuffer all = plane("pixels", pixels, width, height, stride, format.pixelBytes, format.pixelBytes);
    if (format != Format.NV12 && format != Format.NV21) {
      return new Frame(new ByteBuffer[] {all}, new int[] {width, height, format.ordinal(), 0, 0, stride, 0, 0});
    }
    ByteBuffer first = from(all, (long) height * stride);
    ByteBuffer second = from(first, 1);
    ByteBuffer u = format == Format.NV12 ? first : second;
    ByteBuffer v = format == Format.NV12 ? second : first;
    return ofYuv420(width, height, all, stride, u, v, stride + stride % 2, 2);
  }

  /** Copies pixels that are each 0xAARRGGBB, as Bitmap.getPixels and BufferedImage.getRGB give them. */
  public static @NotNull Frame ofArgb(@NotNull int[] pixels, int width, int height) {
    return of(Tensor.of(pixels, pixels.length).getBuffer(), width, height, Format.BGRA);
  }

  /** The three planes of Android's YUV_420_888. Its colours are BT601_FULL, as cameras give them. */
  public static @NotNull Frame ofYuv420(int width, int height, @NotNull ByteBuffer y, int yRowStride,
                                        @NotNull ByteBuffer u, @NotNull ByteBuffer v, int uvRowStride,
                                        int uvPixelStride) {
    int chromaWidth = width - width / 2;
    int chromaHeight = height - height / 2;
    ByteBuffer[] planes = {plane("Y plane", y, width, height, yRowStride, 1, 1),
                           plane("U plane", u, chromaWidth, chromaHeight, uvRowStride, uvPixelStride, 1),
                           plane("V plane", v, chromaWidth, chromaHeight, uvRowStride, uvPixelStride, 1)};
    int format = Format.NV12.ordinal();
    int colors = Colors.BT601_FULL.ordinal();
    return new Frame(planes, new int[] {width, height, format, colors, 0, yRowStride, uvRowStride, uvPixelStride});
  }

  /** The same pixels, turned clockwise, as by CameraX's rotationDegrees. Results are in the turned frame's pixels. */
  public @NotNull Frame rotated(int degrees) {
    if (degrees % 90 != 0)
      throw HalfpixelException.invalid("a frame turns by multiples of 90 degrees, got %d", degrees);
    int turns = Math.floorMod(layout[QUARTER_TURNS] + degrees / 90, 4);
    // The chroma's blocks of 2x2 pixels would start at the other edge.
    if (turns != 0 && planes.length > 1 && (layout[WIDTH] % 2 != 0 || layout[HEIGHT] % 2 != 0)) {
      throw HalfpixelException.invalid("a YUV frame of %dx%d pixels cannot be turned; crop it to an even size",
                                       layout[WIDTH], layout[HEIGHT]);
    }
    return changed(QUARTER_TURNS, turns);
  }

  /** For YUV frames that do not come from a camera. */
  public @NotNull Frame withColors(@NotNull Colors colors) {
    return changed(COLORS, colors.ordinal());
  }

  /** After turning. */
  public int getWidth() {
    return layout[layout[QUARTER_TURNS] % 2 == 0 ? WIDTH : HEIGHT];
  }

  public int getHeight() {
    return layout[layout[QUARTER_TURNS] % 2 == 0 ? HEIGHT : WIDTH];
  }

  /**
   * Stretches it to one of a model's inputs, as (pixel - mean) / stddev. Each has three entries, in the model's channel
   * order, or is null for 0 and 1. `bgr` says that the model takes blue first.
   */
  public @NotNull Tensor toTensor(@NotNull Model model, int input, @Nullable float[] mean, @Nullable float[] stddev,
                                  boolean bgr) {
    if ((mean != null && mean.length != 3) || (stddev != null && stddev.length != 3)) {
      throw HalfpixelException.invalid("the mean and the stddev must each have three entries, or be null");
    }
    if (input < 0) throw HalfpixelException.invalid("the model has no input %d", input);
    long tensor = model.handle.call(address -> Native.frameToTensor(planes, layout, address, input, mean, stddev, bgr));
    try {
      return Tensor.copyOf(tensor);
    } finally {
      Native.tensorFree(tensor);
    }
  }

  private Frame changed(int place, int value) {
    int[] copy = layout.clone();
    copy[place] = value;
    return new Frame(planes, copy);
  }

  /** Empty if the offset is past the end. */
  private static ByteBuffer from(ByteBuffer bytes, long offset) {
    ByteBuffer rest = bytes.duplicate();
    rest.position((int) Math.min(offset, rest.limit()));
    return rest.slice();
  }

  /** The last row may end with its last pixel, as Android's do. */
  private static ByteBuffer plane(String name, ByteBuffer bytes, int width, int height, int rowStride, int pixelStride,
                                  int pixelBytes) {
    if (width < 1 || height < 1) throw HalfpixelException.invalid("the frame is %dx%d pixels", width, height);
    if (pixelStride < 1) throw HalfpixelException.invalid("the pixel stride of the %s is %d", name, pixelStride);
    long row = (width - 1L) * pixelStride + pixelBytes;
    if (rowStride < row) {
      throw HalfpixelException.invalid("the row stride of the %s is %d, but a row takes %d bytes; give it in bytes",
                                       name, rowStride, row);
    }
    ByteBuffer direct = Native.direct(bytes);
    long needed = (height - 1L) * rowStride + row;
    if (direct.capacity() < needed) {
      throw HalfpixelException.invalid("the buffer of the %s needs %d bytes, but has %d from its position to its limit",
                                       name, needed, direct.capacity());
    }
    return direct;
  }
}
