// This runs in the isolate, ahead of the user's code. It holds no right that the code lacks.
import "core-js/stable/atob.js";
import "core-js/stable/btoa.js";
import "core-js/stable/queue-microtask.js";
import "core-js/stable/structured-clone.js";
import "core-js/stable/url/index.js";
import type { Outcome } from "../services.ts";
import { type Call, globalsFor } from "./globals.ts";
import { createWaits } from "./waits.ts";

/** Only the user's own frames. */
function describe(error: unknown, call: Call): string {
  if (!(error instanceof Error)) return `Uncaught ${call("format", [String(error)])}`;
  const frames = (error.stack ?? "").split("\n").filter((line) => /^ +at .*code\.ts:/.test(line));
  return [`${error.name}: ${error.message}`, ...frames].join("\n");
}

function toJson(value: unknown): string | undefined {
  return JSON.stringify(value, (_, item: unknown) => {
    if (typeof item === "bigint") return String(item);
    if (item instanceof Map) return Object.fromEntries(item) as unknown;
    return item instanceof Set ? [...item] : item;
  });
}

/** Starts the code, and returns the way in for timers and answers. It is over when nothing is left to wait for. */
export function start(
  call: Call,
  input: { script: string; stdin: string; env: Record<string, string> },
): (id: number, outcome: Outcome) => void {
  let result: { json: string | undefined } | undefined;
  function fail(error: unknown): void {
    call("print", "stderr", `${describe(error, call)}\n`);
    call("end", 1);
  }
  const waits = createWaits(call, () => {
    if (result) call("end", 0, result.json);
    else fail(new Error("the code waits for a promise that nothing will settle"));
  });
  Object.assign(globalThis, globalsFor(call, waits, input));

  const evaluate = globalThis["eval" as const] as (script: string) => Promise<unknown>;
  evaluate(input.script)
    .then((value) => {
      result = { json: toJson(value) };
    })
    .catch(fail);
  waits.check();

  return (id, outcome) => {
    try {
      waits.settle(id, outcome);
    } catch (error) {
      fail(error);
    }
  };
}
