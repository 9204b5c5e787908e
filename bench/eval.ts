import { setTimeout as sleep } from "node:timers/promises";
import type { TestServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";

export async function* evals({ berth }: TestServer): AsyncGenerator<Measure> {
  for (const [language, code] of [
    ["TypeScript", { ts: "1 + 1" }],
    ["Bash", { bash: "echo ok" }],
  ] as const) {
    // A size of memory that was not asked for before finds no worker waiting.
    let memory = 200;
    const afterRest = async (size: string): Promise<number> => {
      await sleep(1000);
      return timed(() => berth.eval({ ...code, memory: size }));
    };
    yield {
      name: `\`eval\`, ${language}, with a worker waiting`,
      unit: "ms",
      berth: await sample(10, () => afterRest("128M")),
    };
    yield {
      name: `\`eval\`, ${language}, with none`,
      unit: "ms",
      berth: await sample(5, () => afterRest(`${memory++}M`), 0),
    };
  }
}
