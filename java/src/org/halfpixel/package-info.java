/**
 * Halfpixel for Java and Kotlin, over the C API. See docs/java.md.
 *
 * <p>Tensors, frames and results are Java's own memory, and need no closing. Whatever holds native memory is {@link
 * java.lang.AutoCloseable}, and hands out no pointer into it, so nothing can dangle. Objects may be closed in any
 * order, from any thread, and more than once. Using a closed one throws {@link java.lang.IllegalStateException}.
 *
 * <p>Only what Android's API 24 has is used, so there is no {@code Path} and no {@code Cleaner}.
 */
package org.halfpixel;
