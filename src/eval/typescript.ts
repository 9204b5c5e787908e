// TypeScript runs in an isolate of its own, which holds nothing of Node. It reaches out only through `Services`.
import { readFile } from "node:fs/promises";
import { MiB } from "../contract/units.ts";
import type { Ending, Runner } from "./language.ts";
import { ScriptError, toScript } from "./script.ts";
import { servicesFor } from "./services.ts";

const FILENAME = "code.ts";

export async function prepareTypeScript(memory: number): Promise<Runner> {
  const { default: ivm } = await import("isolated-vm");
  const isolate = new ivm.Isolate({ memoryLimit: Math.ceil(memory / MiB) });
  const context = await isolate.createContext();
  const globals = await readFile(new URL("globals.js", import.meta.url), "utf8");
  const start = await context.eval(`(() => { ${globals}; return inside.start; })()`, {
    reference: true,
    filename: "berth",
  });
  toScript("const warm: number = 1; warm");

  return (surroundings) =>
    new Promise<Ending>((resolve) => {
      const { job, files, print } = surroundings;
      let failed = false;
      const fail = (error: unknown): void => {
        if (failed) return;
        failed = true;
        if (isolate.isDisposed) return resolve({ limit: "memory" });
        print("stderr", `${error instanceof ScriptError ? `SyntaxError: ${error.message}` : String(error)}\n`);
        resolve({ exitCode: 1, files });
      };
      const services: Record<string, (...args: never[]) => unknown> = servicesFor(surroundings, {
        end: (exitCode, json) => resolve({ exitCode, json, files }),
        // Each entry into the isolate is made from here, so that none can run out of memory unseen.
        answer: (id, outcome) =>
          void entry
            .then((answer) => answer.apply(undefined, [id, outcome], { arguments: { copy: true } }))
            .catch(fail),
      });
      const call = new ivm.Callback((name: string, ...args: never[]) =>
        Object.hasOwn(services, name) ? services[name]?.(...args) : undefined,
      );
      const entry = (async () => {
        const script = `${toScript(job.code)}\n//# sourceURL=${FILENAME}`;
        const input = new ivm.ExternalCopy({ script, stdin: job.stdin, env: job.env }).copyInto();
        return start.apply(undefined, [call, input], { result: { reference: true } });
      })();
      entry.catch(fail);
    });
}
