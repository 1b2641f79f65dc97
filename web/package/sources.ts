// A model's files, read on the caller's thread, against whose page a relative URL is resolved.
import { InvalidError } from "./errors.js";
import { readFile } from "./host.js";
import type { LoadOptions, Source } from "./types.js";

/** Its bytes are ours, and may be handed to a worker. */
export interface ModelFile {
  name: string;
  bytes: Uint8Array;
}

/** A copy of just the viewed bytes. A message would copy the whole buffer. It uses `spare` if that fits. */
export function copyOf(view: ArrayBufferView, spare?: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  if (spare?.length !== bytes.length) return bytes.slice();
  spare.set(bytes);
  return spare;
}

async function download(place: string | URL): Promise<Uint8Array> {
  try {
    if (readFile && !/^(https?|data|blob):/.test(String(place))) {
      return copyOf(await readFile(String(place).startsWith("file:") ? new URL(place) : place));
    }
    const response = await fetch(place);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new InvalidError(`${place}: cannot be read (${reason}); check that it names a readable file`, { cause });
  }
}

async function read(source: Source): Promise<Uint8Array> {
  if (typeof source === "string" || source instanceof URL) return download(source);
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (source instanceof ArrayBuffer) return new Uint8Array(source.slice(0));
  if (ArrayBuffer.isView(source)) return copyOf(source);
  throw new TypeError("a model's file must be a URL, a path, a Blob or bytes");
}

// An MNN file's weights are looked for under this name, with ".weight" added.
function nameOf(source: Source): string {
  if (source instanceof Blob) return (source as File).name ?? "";
  if (typeof source !== "string" && !(source instanceof URL)) return "";
  return /^(data|blob):/.test(String(source)) ? "" : String(source).replace(/[?#].*/, "");
}

/** The model's own file first. */
export function readModel(source: Source, { params, files = {} }: LoadOptions): Promise<ModelFile[]> {
  const all: [string, Source][] = [[nameOf(source), source], ...Object.entries(files)];
  if (params !== undefined) all.push([nameOf(params).split("/").pop() || "params", params]);
  return Promise.all(all.map(async ([name, file]) => ({ name, bytes: await read(file) })));
}
