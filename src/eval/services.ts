// All that code in the isolate can ask of the worker. Arguments and results are copies.
import { randomBytes, randomUUID } from "node:crypto";
import { posix } from "node:path";
import { formatWithOptions } from "node:util";
import { EVAL_DIRECTORY } from "../contract/eval.ts";
import type { Surroundings } from "./language.ts";
import type { Outgoing } from "./network.ts";

/** How a timer or a request turned out. */
export type Outcome = { value?: unknown } | { error: string };

interface Ends {
  end: (exitCode: number, json?: string) => void;
  answer: (id: number, outcome: Outcome) => void;
}

function inWorkspace(path: string): string {
  const relative = posix.relative(EVAL_DIRECTORY, posix.resolve(EVAL_DIRECTORY, path));
  if (relative !== "" && relative.split("/")[0] !== ".." && !relative.includes("\0")) return relative;
  throw new Error(`${JSON.stringify(path)} is not a file in the working directory, ${EVAL_DIRECTORY}`);
}

export function servicesFor({ files, print, request }: Surroundings, { end, answer }: Ends) {
  const timers = new Map<number, NodeJS.Timeout>();
  return {
    end,
    print: (stream: "stdout" | "stderr", text: string): void => print(stream, text),
    format: (values: unknown[]): string => formatWithOptions({ depth: 6 }, ...values),
    encode: (text: string): Uint8Array => new Uint8Array(Buffer.from(text)),
    decode: (bytes: Uint8Array, label: string): string => new TextDecoder(label).decode(bytes),
    random: (length: number): Uint8Array => new Uint8Array(randomBytes(length)),
    uuid: (): string => randomUUID(),

    list: (): string[] => [...files.keys()].sort(),
    remove: (path: string): boolean => files.delete(inWorkspace(path)),
    read(path: string): Uint8Array {
      const bytes = files.get(inWorkspace(path));
      if (!bytes) throw new Error(`there is no file ${JSON.stringify(path)}; files.list() names those that were given`);
      return new Uint8Array(bytes);
    },
    write(path: string, data: string | Uint8Array): void {
      const name = inWorkspace(path);
      const clash = files.keys().find((other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`));
      if (clash) throw new Error(`${JSON.stringify(name)} cannot be a file while ${JSON.stringify(clash)} is one`);
      files.set(name, Buffer.from(data));
    },

    wait(id: number, milliseconds: number): void {
      timers.set(
        id,
        setTimeout(() => timers.delete(id) && answer(id, {}), milliseconds),
      );
    },
    cancel(id: number): void {
      clearTimeout(timers.get(id));
      timers.delete(id);
    },
    fetch(id: number, url: string, outgoing: Outgoing): void {
      request(url, outgoing).then(
        (value) => answer(id, { value }),
        (error: Error) => answer(id, { error: error.message }),
      );
    },
  };
}

export type Services = ReturnType<typeof servicesFor>;
