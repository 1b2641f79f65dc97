package org.halfpixel;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jetbrains.annotations.NotNull;

/** A dense, row-major array in a direct buffer, which the library reads and writes in place. It needs no closing. */
public final class Tensor {
  private final DType type;
  private final long[] shape;
  private final ByteBuffer data;

  private Tensor(DType type, long[] shape, ByteBuffer data) {
    this.type = type;
    this.shape = shape;
    this.data = data;
  }

  public static @NotNull Tensor zeros(@NotNull DType type, @NotNull long... shape) {
    long[] own = shape.clone();
    return new Tensor(type, own, ByteBuffer.allocateDirect(bytesOf(type, own)));
  }

  /** Shares the bytes of a direct buffer from its position to its limit. They must be in the processor's order. */
  public static @NotNull Tensor wrap(@NotNull ByteBuffer data, @NotNull DType type, @NotNull long... shape) {
    long[] own = shape.clone();
    if (!data.isDirect()) throw HalfpixelException.invalid("the buffer is not direct; use ByteBuffer.allocateDirect");
    if (type.getBytes() > 1 && data.order() != ByteOrder.nativeOrder()) {
      throw HalfpixelException.invalid(
          "the buffer is big-endian; call order(ByteOrder.nativeOrder()) before filling it");
    }
    if (data.remaining() != bytesOf(type, own)) {
      throw HalfpixelException.invalid("%s %s takes %d bytes, but the buffer has %d from its position to its limit",
                                       type, Arrays.toString(own), bytesOf(type, own), data.remaining());
    }
    return new Tensor(type, own, data.slice());
  }

  /** A copy of the values. */
  public static @NotNull Tensor of(@NotNull float[] values, @NotNull long... shape) {
    Tensor tensor = withRoomFor(values.length, DType.FLOAT32, shape);
    tensor.getBuffer().asFloatBuffer().put(values);
    return tensor;
  }

  public static @NotNull Tensor of(@NotNull int[] values, @NotNull long... shape) {
    Tensor tensor = withRoomFor(values.length, DType.INT32, shape);
    tensor.getBuffer().asIntBuffer().put(values);
    return tensor;
  }

  public static @NotNull Tensor of(@NotNull long[] values, @NotNull long... shape) {
    Tensor tensor = withRoomFor(values.length, DType.INT64, shape);
    tensor.getBuffer().asLongBuffer().put(values);
    return tensor;
  }

  /** A copy of the elements' bytes, for any type. */
  public static @NotNull Tensor of(@NotNull byte[] bytes, @NotNull DType type, @NotNull long... shape) {
    return wrap(Native.direct(ByteBuffer.wrap(bytes)).order(ByteOrder.nativeOrder()), type, shape);
  }

  /** The caller still frees the native one. */
  static Tensor copyOf(long tensor) {
    Tensor copy = zeros(DType.values()[Native.tensorType(tensor)], Native.tensorShape(tensor));
    if (copy.getSize() > 0) copy.getBuffer().put(Native.tensorData(tensor));
    return copy;
  }

  public @NotNull DType getType() {
    return type;
  }

  public @NotNull long[] getShape() {
    return shape.clone();
  }

  /** In elements. */
  public int getSize() {
    return data.capacity() / type.getBytes();
  }

  /** A new view of the elements themselves, at position 0 and in the processor's byte order. */
  public @NotNull ByteBuffer getBuffer() {
    return data.duplicate().order(ByteOrder.nativeOrder());
  }

  /** A copy of a FLOAT32 tensor's elements. */
  public @NotNull float[] toFloatArray() {
    float[] values = new float[getSize()];
    bufferOf(DType.FLOAT32).asFloatBuffer().get(values);
    return values;
  }

  public @NotNull int[] toIntArray() {
    int[] values = new int[getSize()];
    bufferOf(DType.INT32).asIntBuffer().get(values);
    return values;
  }

  public @NotNull long[] toLongArray() {
    long[] values = new long[getSize()];
    bufferOf(DType.INT64).asLongBuffer().get(values);
    return values;
  }

  /** A copy of the elements' bytes, for any type. */
  public @NotNull byte[] toByteArray() {
    byte[] bytes = new byte[data.capacity()];
    getBuffer().get(bytes);
    return bytes;
  }

  @Override
  public @NotNull String toString() {
    return type + " " + Arrays.toString(shape);
  }

  private ByteBuffer bufferOf(DType wanted) {
    if (type != wanted) throw HalfpixelException.invalid("the tensor holds %s, not %s", type, wanted);
    return getBuffer();
  }

  private static Tensor withRoomFor(int count, DType type, long[] shape) {
    int size = bytesOf(type, shape) / type.getBytes();
    if (size != count) {
      throw HalfpixelException.invalid("the shape %s takes %d values, got %d", Arrays.toString(shape), size, count);
    }
    return zeros(type, shape);
  }

  private static int bytesOf(DType type, long[] shape) {
    // Each factor is held just past the largest size, so that no product overflows and a later 0 still counts.
    long tooMany = Integer.MAX_VALUE + 1L;
    long bytes = type.getBytes();
    for (long dimension : shape) {
      if (dimension < 0) {
        throw HalfpixelException.invalid("the shape %s is open or negative; give each size", Arrays.toString(shape));
      }
      bytes = Math.min(bytes * Math.min(dimension, tooMany), tooMany);
    }
    if (bytes == tooMany) {
      String message = type + " " + Arrays.toString(shape) + " does not fit a Java buffer, which holds under 2 GiB";
      throw new HalfpixelException(HalfpixelException.Kind.OVER_LIMIT, message);
    }
    return (int) bytes;
  }
}
