// Finding a recipe that fits a model, and the three tasks' answers in one form.

import type { Detection, Model, Recipe, Segmentation, Task } from "../package/index.js";
import { Classifier, Detector, InvalidError, Segmenter, UnsupportedError } from "../package/index.js";

export interface Choice {
  title: string;
  task: Task;
  recipe: Recipe;
}

export interface Answer {
  /** Each has a score, or a share of the picture, from 0 to 1. */
  items: { label: string; value: number; color: number }[];
  detections?: Detection[];
  segmentation?: Segmentation;
}

export interface Reader {
  read(picture: ImageBitmap): Promise<Answer>;
  close(): void;
}

const TASKS: Task[] = ["detect", "classify", "segment"];

export function choiceFromFile(title: string, toml: string): Choice {
  const task = toml.match(/^\s*task\s*=\s*["'](\w+)/m)?.[1];
  return { title, task: TASKS.find((known) => known === task) ?? "detect", recipe: { toml } };
}

export async function choicesFor(model: Model): Promise<Choice[]> {
  const builtin = await model.builtinRecipes();
  return TASKS.flatMap((task) => [
    ...(model.format === "tflite" ? [{ title: "from the file", task, recipe: {} }] : []),
    ...builtin[task].map((name) => ({ title: name, task, recipe: name })),
  ]);
}

export async function bind(model: Model, { task, recipe }: Choice): Promise<Reader> {
  if (task === "detect") {
    const detector = await Detector.create(model, recipe);
    const labels: string[] = [];
    const colorOf = (label: string) => (labels.includes(label) ? labels.indexOf(label) : labels.push(label) - 1);
    const read = async (picture: ImageBitmap) => {
      const detections = await detector.detect(picture);
      return {
        detections,
        items: detections.map(({ label, score }) => ({ label, value: score, color: colorOf(label) })),
      };
    };
    return { read, close: () => detector.close() };
  }
  if (task === "classify") {
    const classifier = await Classifier.create(model, recipe);
    const read = async (picture: ImageBitmap) => ({
      items: (await classifier.classify(picture)).map(({ label, score }) => ({ label, value: score, color: 0 })),
    });
    return { read, close: () => classifier.close() };
  }
  const segmenter = await Segmenter.create(model, recipe);
  const read = async (picture: ImageBitmap) => {
    const segmentation = await segmenter.segment(picture);
    const items = segmentation.areas.map(({ label, share, index }) => ({ label, value: share, color: index - 1 }));
    return { segmentation, items };
  };
  return { read, close: () => segmenter.close() };
}

/** The first that fits. Those that the file's name spells come first, and then detectors, which fit fewest models. */
export async function guess(model: Model, fileName: string, choices: Choice[]): Promise<Choice | undefined> {
  const name = fileName.toLowerCase();
  const spelt = ({ title }: Choice) => (title.split("-").every((word) => name.includes(word)) ? title.length : 0);
  // A recipe that reads a map of the picture would take a detector's table of boxes for one.
  const givesMap = model.outputs.some(({ shape, dtype }) => shape.length === 4 || /int(32|64)/.test(dtype));
  const likely = choices.filter(({ task, title }) => givesMap || (task !== "segment" && title !== "ppocr-det"));
  for (const choice of likely.toSorted((a, b) => spelt(b) - spelt(a))) {
    try {
      (await bind(model, choice)).close();
      return choice;
    } catch (error) {
      if (!(error instanceof InvalidError || error instanceof UnsupportedError)) throw error;
    }
  }
  return undefined;
}
