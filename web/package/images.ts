// Images on their way to the engine. What the browser has to decode goes to the worker as a bitmap, and is read there.
import { choice, count, InvalidError } from "./errors.js";
import { copyOf } from "./sources.js";
import type { ImageSource, PixelFormat, Pixels, YuvColors } from "./types.js";

// In the C API's order. NV12 and NV21 have one byte a pixel in their first plane.
const PIXEL_BYTES: Record<PixelFormat, number> = { rgb: 3, bgr: 3, rgba: 4, bgra: 4, grey: 1, nv12: 1, nv21: 1 };
const COLORS: YuvColors[] = ["bt601-limited", "bt601-full", "bt709-limited", "bt709-full"];

/** A halfpixel_image's fields, and bytes that are enough for them. */
export interface PackedPixels {
  bytes: Uint8Array;
  width: number;
  height: number;
  stride: number;
  format: number;
  colors: number;
}
export type PackedImage = PackedPixels | ImageBitmap;

// The C API takes no length, so this is the only check of it.
function bytesNeeded({ width, height, format = "rgba", stride }: Pixels): number {
  const even = (size: number) => size + (size % 2);
  const row = width * PIXEL_BYTES[format];
  const step = stride || row;
  if (!format.startsWith("nv")) return step * (height - 1) + row;
  return step * height + even(step) * (even(height) / 2 - 1) + even(width);
}

function packPixels(pixels: Pixels, copy: (data: ArrayBufferView) => Uint8Array): PackedPixels {
  const { data, format = "rgba", colors = COLORS[0] } = pixels;
  if (!ArrayBuffer.isView(data) || data.BYTES_PER_ELEMENT !== 1) {
    throw new TypeError("an image's data must be a Uint8Array or a Uint8ClampedArray");
  }
  const packed = {
    width: count(pixels.width, "the image's width"),
    height: count(pixels.height, "the image's height"),
    stride: count(pixels.stride ?? 0, "the image's stride"),
    format: choice(format, Object.keys(PIXEL_BYTES), "the pixel format"),
    colors: choice(colors, COLORS, "the set of colours"),
  };
  const needed = bytesNeeded(pixels);
  if (data.length < needed) {
    const size = `${packed.width}x${packed.height}`;
    throw new InvalidError(`a ${size} image in ${format} needs ${needed} bytes, got ${data.length}; check its format`);
  }
  return { ...packed, bytes: copy(data) };
}

/** On the caller's thread. It takes its copy before it returns, so the caller may then close a video frame. */
export async function packImage(image: ImageSource): Promise<[PackedImage, Transferable[]]> {
  if (typeof image === "object" && image !== null && "data" in image) {
    const pixels = packPixels(image as Pixels, copyOf);
    return [pixels, [pixels.bytes.buffer]];
  }
  if (typeof createImageBitmap === "undefined") {
    throw new TypeError("an image must be { data, width, height }, since there is no browser here to decode another");
  }
  try {
    const bitmap = await createImageBitmap(image);
    return [bitmap, [bitmap]];
  } catch (cause) {
    if (cause instanceof TypeError) throw cause;
    const reason = (cause as Error).message;
    throw new InvalidError(`the browser cannot read the image (${reason}); check that it has loaded`, { cause });
  }
}

let canvas: OffscreenCanvasRenderingContext2D | null = null;

/** In the worker. What is transparent is drawn over white, as the command line does. */
export function pixelsOf(image: PackedImage): PackedPixels {
  if ("bytes" in image) return image;
  const { width, height } = image;
  if (canvas?.canvas.width !== width || canvas.canvas.height !== height) {
    canvas = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  }
  if (!canvas) throw new InvalidError(`the browser cannot draw an image of ${width}x${height}; make it smaller`);
  canvas.fillStyle = "white";
  canvas.fillRect(0, 0, width, height);
  canvas.drawImage(image, 0, 0);
  image.close();
  return packPixels(canvas.getImageData(0, 0, width, height), (data) => new Uint8Array(data.buffer));
}
