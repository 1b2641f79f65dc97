package org.halfpixel;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jetbrains.annotations.NotNull;

/** Runs a model, and holds its working memory, threads and state. Calls from several threads take turns. */
public final class Session implements AutoCloseable {
  private final Runner runner;
  private final List<ValueInfo> inputInfos;
  private final List<ValueInfo> outputInfos;

  public Session(@NotNull Model model) {
    this(model, new SessionOptions());
  }

  public Session(@NotNull Model model, @NotNull SessionOptions options) {
    runner = new Runner(model, options);
    inputInfos = model.getInputs();
    outputInfos = model.getOutputs();
  }

  /** Takes all the model's inputs, and gives new tensors for its outputs, both in its order. */
  public @NotNull List<@NotNull Tensor> run(@NotNull Tensor... inputs) {
    long[] made = new long[outputInfos.size()];
    try {
      call(Arrays.asList(inputs), inputs.length, made);
      List<Tensor> outputs = new ArrayList<>(made.length);
      for (long output : made) outputs.add(Tensor.copyOf(output));
      return outputs;
    } finally {
      for (long output : made) Native.tensorFree(output);
    }
  }

  /** The same by name. The outputs are in the model's order. */
  public @NotNull Map<@NotNull String, @NotNull Tensor> run(@NotNull Map<@NotNull String, @NotNull Tensor> inputs) {
    Map<String, Tensor> unused = new LinkedHashMap<>(inputs);
    Tensor[] ordered = new Tensor[inputInfos.size()];
    for (int i = 0; i < ordered.length; ++i) ordered[i] = unused.remove(inputInfos.get(i).getName());
    if (!unused.isEmpty() || Arrays.asList(ordered).contains(null)) {
      throw HalfpixelException.invalid("the model's inputs are %s, got %s", inputInfos, inputs.keySet());
    }
    List<Tensor> outputs = run(ordered);
    Map<String, Tensor> named = new LinkedHashMap<>();
    for (int i = 0; i < outputs.size(); ++i) named.put(outputInfos.get(i).getName(), outputs.get(i));
    return named;
  }

  /** Writes over `outputs`, with no copy. They must have the results' types and shapes, and not overlap the inputs. */
  public void runInto(@NotNull List<@NotNull Tensor> inputs, @NotNull List<@NotNull Tensor> outputs) {
    List<Tensor> tensors = new ArrayList<>(inputs);
    int inputCount = tensors.size();
    tensors.addAll(outputs);
    for (int i = inputCount; i < tensors.size(); ++i) {
      if (tensors.get(i).getBuffer().isReadOnly()) {
        throw HalfpixelException.invalid("output %d is in a read-only buffer", i - inputCount);
      }
    }
    call(tensors, inputCount, new long[0]);
  }

  /** Takes the model's variables and recurrent cells, which last from run to run, back to their first state. */
  public void reset() {
    runner.call(session -> {
      Native.sessionReset(session);
      return null;
    });
  }

  /** Makes the run in progress, if any, throw CANCELLED within about a tenth of a second. It does not wait. */
  public void cancel() {
    runner.handle.ifInUse(Native::sessionCancel);
  }

  /** A run in progress on another thread finishes first, unless it is cancelled. This does not wait for it. */
  @Override
  public void close() {
    runner.handle.close();
  }

  private void call(List<Tensor> tensors, int inputCount, long[] made) {
    int[] types = new int[tensors.size()];
    long[][] shapes = new long[types.length][];
    ByteBuffer[] data = new ByteBuffer[types.length];
    for (int i = 0; i < types.length; ++i) {
      Tensor tensor = tensors.get(i);
      types[i] = tensor.getType().ordinal();
      shapes[i] = tensor.getShape();
      data[i] = tensor.getBuffer();
    }
    runner.call(session -> {
      Native.sessionRun(session, types, shapes, data, inputCount, made);
      return null;
    });
  }
}
