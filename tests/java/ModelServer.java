import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.halfpixel.DType;
import org.halfpixel.HalfpixelException;
import org.halfpixel.Model;
import org.halfpixel.Session;
import org.halfpixel.SessionOptions;
import org.halfpixel.Tensor;

/** Runs the models that jvm.py asks for, on standard input and output, so that one JVM serves them all. */
final class ModelServer {
  private static final DataInputStream IN = new DataInputStream(new BufferedInputStream(System.in));
  private static final DataOutputStream OUT = new DataOutputStream(new BufferedOutputStream(System.out));

  private ModelServer() {}

  public static void main(String[] arguments) throws IOException {
    while (IN.read() >= 0) {
      File file = new File(readText());
      SessionOptions options = new SessionOptions().withBackends(readText()).withThreads(IN.readInt());
      Tensor[] inputs = new Tensor[IN.readInt()];
      for (int i = 0; i < inputs.length; ++i) inputs[i] = readTensor();
      answer(file, options, inputs);
      OUT.flush();
    }
  }

  private static void answer(File file, SessionOptions options, Tensor[] inputs) throws IOException {
    try (Model model = Model.load(file); Session session = new Session(model, options)) {
      List<Tensor> outputs = session.run(inputs);
      writeText("OK");
      OUT.writeInt(outputs.size());
      for (int i = 0; i < outputs.size(); ++i) {
        writeText(model.getOutputs().get(i).getName());
        writeTensor(outputs.get(i));
      }
    } catch (HalfpixelException error) {
      writeText(error.getKind().name());
      writeText(error.getMessage());
    }
  }

  private static byte[] readBytes() throws IOException {
    return IN.readNBytes(IN.readInt());
  }

  private static String readText() throws IOException {
    return new String(readBytes(), StandardCharsets.UTF_8);
  }

  private static Tensor readTensor() throws IOException {
    DType type = DType.valueOf(readText());
    long[] shape = new long[IN.readInt()];
    for (int i = 0; i < shape.length; ++i) shape[i] = IN.readInt();
    return Tensor.of(readBytes(), type, shape);
  }

  private static void writeBytes(byte[] bytes) throws IOException {
    OUT.writeInt(bytes.length);
    OUT.write(bytes);
  }

  private static void writeText(String text) throws IOException {
    writeBytes(text.getBytes(StandardCharsets.UTF_8));
  }

  private static void writeTensor(Tensor tensor) throws IOException {
    writeText(tensor.getType().name());
    OUT.writeInt(tensor.getShape().length);
    for (long dimension : tensor.getShape()) OUT.writeInt((int) dimension);
    writeBytes(tensor.toByteArray());
  }
}
