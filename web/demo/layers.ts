// Timing a model's layers on zeros, which needs no recipe.
import { ARRAYS } from "../package/arrays.js";
import type { Input, Model, StepProfile, ValueInfo } from "../package/index.js";

// An open batch is 1. Other open sides are those of a small picture, or of a short sentence.
function zerosFor({ dtype, shape }: ValueInfo): Input {
  const open = (axis: number) => (axis === 0 ? 1 : shape.length === 4 ? 320 : 32);
  const dims = shape.map((dim, axis) => (typeof dim === "number" && dim >= 0 ? dim : open(axis)));
  return { shape: dims, data: new ARRAYS[dtype](dims.reduce((size, dim) => size * dim, 1)) };
}

/** It takes about half a second, or four runs of a slower model. */
export async function timeLayers(model: Model): Promise<StepProfile[]> {
  const inputs = Object.fromEntries(model.inputs.map((input) => [input.name, zerosFor(input)]));
  await model.run(inputs);
  const start = performance.now();
  await model.run(inputs);
  const runs = Math.round(500 / (performance.now() - start));
  return model.profile(inputs, Math.min(Math.max(runs, 2), 200));
}
