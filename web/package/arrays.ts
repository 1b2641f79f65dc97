import { count, InvalidError } from "./errors.js";
import { copyOf } from "./sources.js";
import type { DType, Input, Inputs, TypedArray, ValueInfo } from "./types.js";

/** In the C API's order. */
export const ARRAYS = {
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
  bfloat16: Uint16Array,
} as const;
export const DTYPES = Object.keys(ARRAYS) as DType[];

export type PackedInputs = (PackedTensor | undefined)[];

/** An input on its way to a worker. */
export interface PackedTensor {
  dtype: DType;
  shape: number[];
  bytes: Uint8Array;
}

// One kind of array holds several types, so the model's own comes first. The engine refuses any other.
function dtypeOf(data: TypedArray, wanted: DType): DType {
  const kind: string = data[Symbol.toStringTag];
  if (kind === ARRAYS[wanted]?.name) return wanted;
  if (kind === "Uint8ClampedArray") return "uint8";
  return kind.replace(/^Big|Array$/g, "").toLowerCase() as DType;
}

function shapeFor(length: number, { name, shape }: ValueInfo): number[] {
  const isFixed = (dim: number | string): dim is number => typeof dim === "number" && dim >= 0;
  const fixed = shape.filter(isFixed);
  const size = fixed.reduce((product, dim) => product * dim, 1);
  const open = shape.length - fixed.length;
  if (open === 0 && length === size) return fixed;
  if (open === 1 && length % size === 0) return shape.map((dim) => (isFixed(dim) ? dim : length / size));
  throw new InvalidError(
    `input "${name}" is [${shape.join(", ")}], and ${length} elements do not settle that; give { data, shape }`,
  );
}

function pack(input: Input, info: ValueInfo, spare?: Uint8Array): PackedTensor {
  const { data, shape, dtype } = ArrayBuffer.isView(input) ? { data: input, shape: null, dtype: null } : (input ?? {});
  if (!ArrayBuffer.isView(data) || data instanceof DataView || (shape !== null && !Array.isArray(shape))) {
    throw new TypeError(`input "${info.name}" must be a typed array, or { data, shape } with one`);
  }
  const found = dtypeOf(data, dtype ?? info.dtype);
  if (dtype && dtype !== found) throw new TypeError(`input "${info.name}" is said to be ${dtype}, but holds ${found}`);
  const dims = shape?.map((dim: number) => count(dim, `a dimension of input "${info.name}"`));
  return { dtype: found, shape: dims ?? shapeFor(data.length, info), bytes: copyOf(data, spare) };
}

/** Copies, in the model's order, and where they can in `spares`. The engine names one that is missing. */
export function packInputs(inputs: Inputs, infos: readonly ValueInfo[], spares: PackedInputs): PackedInputs {
  if (typeof inputs !== "object" || inputs === null || Symbol.iterator in inputs) {
    throw new TypeError("inputs must be an object with a property for each of the model's inputs");
  }
  const names = infos.map((info) => info.name);
  const stranger = Object.keys(inputs).find((name) => !names.includes(name));
  if (stranger !== undefined) {
    throw new InvalidError(`the model has no input "${stranger}"; its inputs are "${names.join('", "')}"`);
  }
  return infos.map((info, i) =>
    Object.hasOwn(inputs, info.name) ? pack(inputs[info.name], info, spares[i]?.bytes) : undefined,
  );
}
