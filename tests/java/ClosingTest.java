import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import org.halfpixel.Classifier;
import org.halfpixel.Detector;
import org.halfpixel.Frame;
import org.halfpixel.HalfpixelException;
import org.halfpixel.Model;
import org.halfpixel.Recipe;
import org.halfpixel.Session;
import org.halfpixel.SessionOptions;
import org.halfpixel.Task;
import org.halfpixel.Tensor;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;

public final class ClosingTest {
  private static final Frame GREY = Frame.of(ByteBuffer.allocate(1), 1, 1, Frame.Format.GREY);

  @Test
  public void closedModelOrRecipeThrowsAndWhatWasMadeOfThemWorks() {
    Model model = Fixtures.load("colour.onnx");
    Recipe recipe = Recipe.load(Fixtures.file("recipe.toml"));
    Classifier classifier = new Classifier(model, recipe);
    recipe.close();
    assertClosed(() -> new Classifier(model, recipe));
    assertClosed(() -> recipe.withLabelFile(Fixtures.file("labels.txt")));
    model.close();
    model.close();
    assertClosed(() -> new Session(model));
    assertClosed(() -> Recipe.fromModel(model, Task.CLASSIFY));
    assertClosed(() -> GREY.toTensor(model, 0, null, null, false));
    assertFalse(classifier.classify(GREY).isEmpty());
    classifier.close();
    assertClosed(() -> classifier.classify(GREY));
  }

  @Test
  public void closedSessionThrowsAndItsOutputsLast() {
    Session session = Fixtures.session("sum.tflite");
    Tensor output = session.run(Fixtures.floats(4)).get(0);
    session.close();
    session.close();
    session.cancel();
    assertClosed(() -> session.run(output));
    assertClosed(session::reset);
    Fixtures.assertHolds(output, 4);
  }

  @Test(timeout = 120_000)
  public void anotherThreadCancelsARun() {
    Session session = Fixtures.session("loop.onnx");
    CompletableFuture<?> running = CompletableFuture.runAsync(() -> loop(session, Long.MAX_VALUE));
    while (!running.isDone()) {
      session.cancel();
      Thread.yield();
    }
    Throwable cause = assertThrows(CompletionException.class, running::join).getCause();
    assertEquals(HalfpixelException.Kind.CANCELLED, ((HalfpixelException) cause).getKind());
    Fixtures.assertHolds(loop(session, 1), 0);
  }

  @Test(timeout = 120_000)
  public void closeDuringRunsLetsThemFinishAndRefusesTheNext() throws InterruptedException {
    for (int i = 0; i < 30; ++i) {
      Session session = Fixtures.session("loop.onnx");
      CountDownLatch started = new CountDownLatch(1);
      CompletableFuture<?> running = CompletableFuture.runAsync(() -> {
        while (true) {
          Fixtures.assertHolds(loop(session, 5000), 0);
          started.countDown();
        }
      });
      started.await();
      session.close();
      Throwable cause = assertThrows(CompletionException.class, running::join).getCause();
      assertEquals(IllegalStateException.class, cause.getClass());
    }
  }

  @Test
  public void callsFromManyThreadsTakeTurns() throws InterruptedException {
    Session session = Fixtures.session("sum.tflite");
    List<Thread> threads = new ArrayList<>();
    for (int i = 0; i < 4; ++i) {
      threads.add(new Thread(() -> {
        for (int run = 0; run < 500; ++run) session.run(Fixtures.floats(1));
      }));
    }
    threads.forEach(Thread::start);
    for (Thread thread : threads) thread.join();
    Fixtures.assertHolds(session.run(Fixtures.floats(0)).get(0), 2000);
  }

  /** Linux lists a detector's threads for as long as it lives. */
  @Test(timeout = 120_000)
  public void whatIsDroppedUnclosedIsFreed() {
    Model model = Model.load(new File(Fixtures.ROOT, "face_detection_short_range.tflite"));
    int many = threads() + 30;
    Detector[] held = {new Detector(model, Recipe.builtin("blazeface"), new SessionOptions().withThreads(60))};
    assertTrue(threads() > many);
    held[0] = null;
    while (threads() > many) {
      System.gc();
      Recipe.builtin("blazeface").close();
    }
  }

  private static int threads() {
    return new File("/proc/self/task").list().length;
  }

  private static Tensor loop(Session session, long count) {
    return session.run(Tensor.of(new long[] {count}), Fixtures.floats(0)).get(0);
  }

  private static void assertClosed(ThrowingRunnable use) {
    assertTrue(assertThrows(IllegalStateException.class, use).getMessage().endsWith("is closed"));
  }
}
