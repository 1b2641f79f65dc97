// Prints what a detector finds in a photo. After `make java`, with Kotlin 1.8 or later:
//
//   kotlinc Detect.kt -classpath build/java/halfpixel.jar -include-runtime -d detect.jar
//   java -Djava.library.path=build/java -classpath detect.jar:build/java/halfpixel.jar DetectKt MODEL RECIPE PHOTO

import java.io.File
import javax.imageio.ImageIO
import org.halfpixel.Detector
import org.halfpixel.Frame
import org.halfpixel.Model
import org.halfpixel.Recipe

fun readPhoto(file: File): Frame {
    val photo = ImageIO.read(file)
    val pixels = photo.getRGB(0, 0, photo.width, photo.height, null, 0, photo.width)
    return Frame.ofArgb(pixels, photo.width, photo.height)
}

fun main(arguments: Array<String>) {
    val (modelPath, recipeName, photoPath) = arguments
    val detector = Model.load(File(modelPath)).use { model ->
        Recipe.builtin(recipeName).use { recipe -> Detector(model, recipe) }
    }
    detector.use {
        for (found in detector.detect(readPhoto(File(photoPath)))) {
            println("${found.label} ${found.score} ${found.left} ${found.top} ${found.right} ${found.bottom}")
        }
    }
}
