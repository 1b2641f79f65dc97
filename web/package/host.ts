// All that differs between a browser and Node.

/** One end of the line between the caller's thread and a worker. */
export interface Port<Sent, Received> {
  send(message: Sent, transfer: Transferable[]): void;
  listen(receive: (message: Received) => void): void;
}

export interface WorkerPort<Sent, Received> extends Port<Sent, Received> {
  onCrash(tell: (reason: string) => void): void;
  /** Whether Node should wait for the worker before it exits. */
  setBusy(isBusy: boolean): void;
  stop(): void;
}

interface NodePort {
  postMessage(message: unknown, transfer: Transferable[]): void;
  on<T>(event: string, listener: (value: T) => void): void;
}

interface NodeModules {
  "node:fs/promises": { readFile(path: string | URL): Promise<Uint8Array> };
  "node:os": { availableParallelism(): number };
  "node:worker_threads": {
    parentPort: NodePort;
    Worker: new (url: URL, options: object) => NodePort & { ref(): void; unref(): void; terminate(): void };
  };
}

interface NodeProcess {
  getBuiltinModule?<Name extends keyof NodeModules>(name: Name): NodeModules[Name];
}

// Unlike an import, this is nothing that a bundler tries to resolve.
const node = (globalThis as { process?: NodeProcess }).process?.getBuiltinModule;

export const cores: number = node?.("node:os").availableParallelism() ?? navigator.hardwareConcurrency ?? 1;

/** A page may share memory among threads only if it is isolated from other origins. */
export const allowsThreads: boolean = node !== undefined || globalThis.crossOriginIsolated === true;

/** Undefined in a browser. */
export const readFile = node?.("node:fs/promises").readFile;

function nodePort<Sent, Received>(port: NodePort): Port<Sent, Received> {
  return {
    send: (message, transfer) => port.postMessage(message, transfer),
    listen: (receive) => port.on("message", receive),
  };
}

function browserPort<Sent, Received>(port: Pick<Worker, "postMessage" | "onmessage">): Port<Sent, Received> {
  return {
    send: (message, transfer) => port.postMessage(message, transfer),
    listen: (receive) => {
      port.onmessage = (event) => receive(event.data);
    },
  };
}

export function portToCaller<Sent, Received>(): Port<Sent, Received> {
  return node ? nodePort(node("node:worker_threads").parentPort) : browserPort(self as unknown as Worker);
}

export function startWorker<Sent, Received>(): WorkerPort<Sent, Received> {
  if (node) {
    // The program's own flags, such as --input-type, are not for this script.
    const thread = new (node("node:worker_threads").Worker)(new URL("./worker.js", import.meta.url), { execArgv: [] });
    return {
      ...nodePort(thread),
      onCrash: (tell) => thread.on("error", (error: Error) => tell(error.message)),
      setBusy: (isBusy) => (isBusy ? thread.ref() : thread.unref()),
      stop: () => thread.terminate(),
    };
  }
  // Bundlers recognise just this form.
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  return {
    ...browserPort(worker),
    onCrash: (tell) => {
      worker.onerror = (event) => tell(event.message ?? "worker.js did not load; serve it from the page's own origin");
    },
    setBusy: () => {},
    stop: () => worker.terminate(),
  };
}
