// What the tests' scripts share, in Node and in a page.
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

export const describe = (error) => `${error.constructor.name}: ${error.message}`;

export async function attempt(script) {
  try {
    return JSON.stringify({ result: await (await import(script)).default() });
  } catch (error) {
    return JSON.stringify({ error: describe(error) });
  }
}
globalThis.attempt = attempt;

export async function readBytes(place) {
  if (globalThis.process) return new Uint8Array(process.getBuiltinModule("fs").readFileSync(place));
  return new Uint8Array(await (await fetch(place)).arrayBuffer());
}

export async function readTensor({ dtype, shape, file }) {
  return { shape, data: new ARRAYS[dtype]((await readBytes(file)).buffer) };
}

export async function readTensors(listed) {
  const entries = Object.entries(listed).map(async ([name, tensor]) => [name, await readTensor(tensor)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** From an array of [height, width, channels]. */
export async function readPixels(listed, format = "rgb") {
  const { shape, data } = await readTensor(listed);
  return { data, height: shape[0], width: shape[1], format };
}

export function encode(tensors) {
  const base64 = (data) => new Uint8Array(data.buffer).toBase64();
  const entries = Object.entries(tensors).map(([name, { data, ...rest }]) => [name, { ...rest, base64: base64(data) }]);
  return Object.fromEntries(entries);
}
