/** The base of Halfpixel's errors. An argument of the wrong JavaScript type is a `TypeError`. */
export class HalfpixelError extends Error {
  override name = "HalfpixelError";
}

/** A missing, bad or damaged file, or a wrong input or option. */
export class InvalidError extends HalfpixelError {
  override name = "InvalidError";
}

/** A valid model that needs something Halfpixel lacks. The message lists all of it. */
export class UnsupportedError extends HalfpixelError {
  override name = "UnsupportedError";
}

/** Input past a limit, or no memory left. */
export class LimitError extends HalfpixelError {
  override name = "LimitError";
}

/** `close` stopped the call. */
export class CancelledError extends HalfpixelError {
  override name = "CancelledError";
}

// The engine's remedies name C++'s options, environment variables and paths. These are the package's own.
const REMEDIES: [RegExp, (...parts: string[]) => string][] = [
  [
    /raise HALFPIXEL_MAX_([A-Z_]+)/g,
    (_, limit) => `raise \`limits.${limit.toLowerCase()}\` in the options of \`load\``,
  ],
  [
    /load the model from its path, .* Model::from_files$/,
    () => "give it as `params` or in `files`, in the options of `load`",
  ],
  [/supply them as custom operators \(LoadOptions::custom_operators\), /, () => ""],
  [/^min_score must be/, () => "minScore must be"],
  [/^min_side and max_side must be/, () => "minSide and maxSide must be"],
  // A setting that has a line comes from the caller's TOML, and keeps its name.
  [/(?<!line \d+: )"select\.min_score"/, () => "minScore"],
  [/(?<!line \d+: )"select\.max_(detections|classes)"/, () => "maxResults"],
  [/(name a file with|name that file as a recipe's) label_file$/, () => "give the names as `labels`"],
  [/cannot be read \(.*\); check the path, .*$/, () => "the engine reads no files; give the names as `labels`"],
];

/** An engine's message, with a remedy that JavaScript can follow. */
export function inOurTerms(message: string): string {
  return REMEDIES.reduce((text, [theirs, ours]) => text.replace(theirs, ours), message);
}

/** An error as it passes between threads, which would lose its class. */
export interface Failure {
  name: string;
  message: string;
}

export function revive({ name, message }: Failure): Error {
  const known = Object.entries({ InvalidError, UnsupportedError, LimitError, TypeError });
  const kind = known.find(([key]) => key === name)?.[1] ?? HalfpixelError;
  return new kind(message);
}

/** The place of an option's value among its choices, which is its number in the C API. */
export function choice(value: string, choices: readonly string[], option: string): number {
  const index = choices.indexOf(value);
  if (index < 0) throw new InvalidError(`${option} is "${value}"; give one of ${choices.join(", ")}`);
  return index;
}

/** WebAssembly would silently wrap or truncate any other number. */
export function count(value: number, name: string): number {
  if (typeof value !== "number") throw new TypeError(`${name} must be a number`);
  if (Number.isInteger(value) && value >= 0 && value < 2 ** 31) return value;
  throw new InvalidError(`${name} is ${value}; give a whole number from 0 to ${2 ** 31 - 1}`);
}
