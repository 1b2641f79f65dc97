import type { Detection, Segmentation } from "../package/index.js";
import type { Answer } from "./answers.js";

const PALETTE = [
  [74, 222, 155],
  [96, 165, 250],
  [251, 191, 36],
  [244, 114, 182],
  [167, 139, 250],
  [251, 146, 60],
];

/** The background's number is -1, and it has none. */
export function cssColor(color: number): string {
  return color < 0 ? "" : `rgb(${PALETTE[color % PALETTE.length]})`;
}

function drawMask(context: CanvasRenderingContext2D, { mask, width, height }: Segmentation): void {
  const image = context.getImageData(0, 0, width, height);
  const { data } = image;
  mask.forEach((index, pixel) => {
    const tint = index === 0 ? [0, 0, 0] : PALETTE[(index - 1) % PALETTE.length];
    for (let channel = 0; channel < 3; channel++) {
      data[4 * pixel + channel] = (data[4 * pixel + channel] + tint[channel]) / 2;
    }
  });
  context.putImageData(image, 0, 0);
}

function drawBox(context: CanvasRenderingContext2D, { box, label, score }: Detection, color: string): void {
  const [left, top, right, bottom] = box;
  // The canvas has the picture's size, however large it is shown.
  const unit = Math.max(context.canvas.width, context.canvas.height) / 250;
  context.lineWidth = unit;
  context.strokeStyle = color;
  context.strokeRect(left, top, right - left, bottom - top);

  const text = `${label} ${Math.round(100 * score)}%`;
  const height = 10 * unit;
  const tagTop = Math.max(top - height, 0);
  context.font = `600 ${6.5 * unit}px system-ui, sans-serif`;
  context.fillStyle = color;
  context.fillRect(left - unit / 2, tagTop, context.measureText(text).width + 5 * unit, height);
  context.fillStyle = "#0e1116";
  context.textBaseline = "middle";
  context.fillText(text, left + 2 * unit, tagTop + height / 2);
}

export function draw(canvas: HTMLCanvasElement, picture: ImageBitmap, answer: Answer): void {
  canvas.width = picture.width;
  canvas.height = picture.height;
  const context = canvas.getContext("2d");
  if (!context) return;
  context.drawImage(picture, 0, 0);
  if (answer.segmentation) drawMask(context, answer.segmentation);
  for (const [i, detection] of (answer.detections ?? []).entries()) {
    drawBox(context, detection, cssColor(answer.items[i].color));
  }
}
