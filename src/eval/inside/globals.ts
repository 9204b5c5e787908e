// What the code finds beside the language itself. docs/eval.md lists it.
import type { Answer } from "../network.ts";
import type { Services } from "../services.ts";
import type { Waits } from "./waits.ts";

export type Call = <Name extends keyof Services>(
  name: Name,
  ...args: Parameters<Services[Name]>
) => ReturnType<Services[Name]>;

type Bytes = Uint8Array<ArrayBuffer>;

/** Functions, symbols and promises cannot be copied out of the isolate, so their names stand in for them. */
function copyable(value: unknown, seen: Map<unknown, object>): unknown {
  if (typeof value === "function") return `[Function: ${value.name}]`;
  if (typeof value === "symbol") return value.toString();
  if (value instanceof Promise) return "[Promise]";
  if (value instanceof URL || value instanceof URLSearchParams) return value.toString();
  if (typeof value !== "object" || value === null || value instanceof Error || value instanceof Date) return value;
  if (seen.has(value)) return seen.get(value);
  const copy = Array.isArray(value) || value instanceof Set ? [] : {};
  seen.set(value, copy);
  const entries = value instanceof Map ? [...value] : Object.entries(value instanceof Set ? [...value] : value);
  return Object.assign(copy, Object.fromEntries(entries.map(([key, item]) => [String(key), copyable(item, seen)])));
}

function consoleFor(call: Call): object {
  function format(values: unknown[]): string {
    try {
      return call("format", values);
    } catch {
      return call(
        "format",
        values.map((value) => copyable(value, new Map())),
      );
    }
  }
  const to =
    (stream: "stdout" | "stderr") =>
    (...values: unknown[]) =>
      call("print", stream, `${format(values)}\n`);
  const [out, err] = [to("stdout"), to("stderr")];
  return { log: out, info: out, debug: out, dir: out, table: out, warn: err, error: err };
}

function timersFor(call: Call, waits: Waits): object {
  type Callback = (...args: unknown[]) => void;
  function schedule(callback: () => void, delay: unknown, again: boolean, sameId?: number): number {
    const id = waits.add(() => {
      if (again) schedule(callback, delay, again, id);
      callback();
    }, sameId);
    call("wait", id, Math.min(Number(delay) || 0, 2 ** 31 - 1));
    return id;
  }
  const set =
    (again: boolean) =>
    (callback: Callback, delay?: number, ...args: unknown[]) =>
      schedule(() => callback(...args), delay, again);
  const clear = (id: number): void => waits.cancel(id);
  return { setTimeout: set(false), setInterval: set(true), clearTimeout: clear, clearInterval: clear };
}

interface Init {
  method?: string;
  headers?: Record<string, string> | [string, string][];
  body?: string | Bytes | URLSearchParams;
  redirect?: "follow" | "manual" | "error";
}

function fetchFor(call: Call, waits: Waits) {
  const present = ({ body, headers, ...rest }: Answer): object => ({
    ...rest,
    ok: rest.status >= 200 && rest.status < 300,
    headers: Object.assign(new Map(Object.entries(headers)), {
      get: (name: string) => headers[name.toLowerCase()] ?? null,
    }),
    text: async () => call("decode", body, "utf-8"),
    json: async (): Promise<unknown> => JSON.parse(call("decode", body, "utf-8")),
    bytes: async () => body,
    arrayBuffer: async () => body.buffer,
  });
  return (url: string | URL, { method, headers = {}, body, redirect }: Init = {}): Promise<object> =>
    new Promise((resolve, reject) => {
      const pairs = Array.isArray(headers) ? [...headers] : Object.entries(headers);
      const isForm = body instanceof URLSearchParams;
      if (isForm && !pairs.some(([name]) => name.toLowerCase() === "content-type")) {
        pairs.push(["content-type", "application/x-www-form-urlencoded"]);
      }
      const id = waits.add((outcome) =>
        "error" in outcome ? reject(new TypeError(outcome.error)) : resolve(present(outcome.value as Answer)),
      );
      try {
        call("fetch", id, String(url), { method, headers: pairs, body: isForm ? String(body) : body, redirect });
      } catch (error) {
        waits.cancel(id);
        throw error;
      }
    });
}

export function globalsFor(call: Call, waits: Waits, input: { stdin: string; env: Record<string, string> }): object {
  const started = Date.now();
  const asBytes = (data: ArrayBuffer | ArrayBufferView): Uint8Array =>
    ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);
  return {
    stdin: input.stdin,
    env: input.env,
    ...timersFor(call, waits),
    console: consoleFor(call),
    fetch: fetchFor(call, waits),
    performance: { now: () => Date.now() - started },
    files: {
      list: () => call("list"),
      read: (path: string) => call("decode", call("read", path), "utf-8"),
      readBytes: (path: string) => call("read", path),
      write: (path: string, data: string | Uint8Array) => call("write", path, data),
      remove: (path: string) => call("remove", path),
    },
    crypto: {
      randomUUID: () => call("uuid"),
      getRandomValues(array: ArrayBufferView) {
        asBytes(array).set(call("random", array.byteLength));
        return array;
      },
    },
    TextEncoder: class {
      encode = (text = ""): Uint8Array => call("encode", text);
    },
    TextDecoder: class {
      readonly encoding: string;
      constructor(encoding = "utf-8") {
        this.encoding = encoding;
      }
      decode = (data: ArrayBuffer | ArrayBufferView): string => call("decode", asBytes(data), this.encoding);
    },
  };
}
