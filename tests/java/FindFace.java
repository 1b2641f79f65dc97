import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.halfpixel.Detection;
import org.halfpixel.Detector;
import org.halfpixel.Frame;
import org.halfpixel.Model;
import org.halfpixel.Recipe;

/** Fails unless the demo's model finds MediaPipe's box in the demo's raw RGB pixels. It also runs on Android. */
final class FindFace {
  private static final int SIDE = 512;

  private FindFace() {}

  public static void main(String[] arguments) throws IOException {
    try (RandomAccessFile photo = new RandomAccessFile(arguments[1], "r");
         Model model = Model.load(new File(arguments[0])); Recipe recipe = Recipe.builtin("blazeface");
         Detector detector = new Detector(model, recipe)) {
      ByteBuffer pixels = photo.getChannel().map(FileChannel.MapMode.READ_ONLY, 0, photo.length());
      Detection face = detector.detect(Frame.of(pixels, SIDE, SIDE, Frame.Format.RGB)).get(0);
      float[] errors = {face.getLeft() - 178, face.getTop() - 81, face.getRight() - 272, face.getBottom() - 175};
      for (float error : errors) {
        if (Math.abs(error) > 4) throw new AssertionError(face);
      }
      System.out.println(face);
    }
  }
}
