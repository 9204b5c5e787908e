// A task's memory, when it holds as many attempts as it can.
import { TASK_LIMITS } from "../src/contract/api/tasks.ts";
import { mapLimited } from "../src/lib/turns.ts";
import type { TestServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";

export async function* tasks({ berth }: TestServer): AsyncGenerator<Measure> {
  const machine = await berth.machines.create();
  const numbers = Array.from({ length: TASK_LIMITS.attempts }, (_, number) => number);
  await mapLimited(numbers, 4, (number) => machine.exec(`seq ${number} ${number + 400}; exit ${number % 2}`));

  const measures: Record<string, () => Promise<unknown>> = {
    "Run a command that succeeds": () => machine.exec(["ls", "/"]),
    "Run a command that has failed before": () => machine.exec(["ls", "/absent"]),
    "Save a checkpoint": () => machine.task.checkpoints.save({ step: 1 }),
    "`tried`": () => machine.task.tried("seq 1234"),
    "`brief`": () => machine.task.brief(),
    "`berth checkpoint get` inside the machine": () => machine.exec(["berth", "checkpoint", "get"]),
  };
  for (const [name, act] of Object.entries(measures)) {
    yield {
      name: `${name}, in a task of ${numbers.length} attempts`,
      unit: "ms",
      berth: await sample(30, () => timed(act)),
    };
  }
  await machine.delete();
}
