// The scripts that Emscripten writes beside each .wasm file, in engines/.
declare module "*.js" {
  export default function instantiate(): Promise<import("./engines.js").Engine>;
}
