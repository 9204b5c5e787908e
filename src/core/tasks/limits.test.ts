// What a task lets go of when it is full. There is a database here and no machine, so that it can be filled at once.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TASK_LIMITS } from "../../contract/api/tasks.ts";
import { createTurns } from "../../lib/turns.ts";
import { toJson } from "../../store/json.ts";
import { openStore } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { getBrief } from "./brief.ts";
import { getCheckpoint, saveCheckpoint } from "./checkpoints.ts";
import { insertTask } from "./rows.ts";
import { searchAttempts } from "./tried.ts";

const caller = system("p");

async function emptyTask() {
  const directory = await mkdtemp(join(tmpdir(), "berth-tasks-"));
  const store = await openStore(join(directory, "berth.db"));
  onTestFinished(() => store.db.destroy().then(() => rm(directory, { recursive: true })));
  const { db } = store;
  await db.insertInto("projects").values({ id: "p", name: "p", createdAt: 0 }).execute();
  const core = { db, store: { ...store, flush: async () => undefined }, turns: createTurns() } as unknown as Core;
  return { core, db, taskId: await insertTask(db, "p") };
}

test("the oldest checkpoints go", async () => {
  const { core, db, taskId } = await emptyTask();
  for (const data of [1, 2]) await saveCheckpoint(core, caller, taskId, { data });
  await db
    .updateTable("checkpoints")
    .set({ version: TASK_LIMITS.checkpoints - 1 })
    .where("version", "=", 2)
    .execute();
  await saveCheckpoint(core, caller, taskId, { data: 3 });
  expect((await getCheckpoint(core, caller, taskId, { version: 1 })).checkpoint?.data).toBe(1);
  await saveCheckpoint(core, caller, taskId, { data: 4 });
  await expect(getCheckpoint(core, caller, taskId, { version: 1 })).rejects.toMatchObject({ code: "not_found" });
  expect((await getCheckpoint(core, caller, taskId, {})).checkpoint?.data).toBe(4);
});

test("a flood of successes does not push an old failure out", async () => {
  const { core, db, taskId } = await emptyTask();
  const place = { machineId: "m", machineName: "dev" };
  await db.transaction().execute(async (seed) => {
    for (let at = 0; at < TASK_LIMITS.attempts; at++) {
      const ending =
        at === 0 ? ({ outcome: "failed", exitCode: 2 } as const) : ({ outcome: "succeeded", exitCode: 0 } as const);
      const same = { commandHash: `${at}`, endingHash: "", commandId: "c", times: 1, firstAt: at, lastAt: at };
      await seed
        .insertInto("attempts")
        .values({ taskId, ...place, ...ending, ...same, command: `make step${at}x`, output: "a line\n".repeat(200) })
        .execute();
    }
  });
  const request = toJson({ argv: ["newest"], shell: null, cwd: null, user: "root", why: null }) as never;
  const ended = { state: "exited", exitCode: 0, timedOut: 0, outputBytes: 0, createdAt: 1e6, endedAt: 1e6 } as const;
  await db
    .insertInto("commands")
    .values({ id: "c", projectId: "p", machineId: "m", generation: 1, request, fingerprint: "", ...ended })
    .execute();
  await db.insertInto("unfiledCommands").values({ commandId: "c", taskId, machineName: "dev" }).execute();

  const tried = async (query: string) =>
    (await searchAttempts(core, caller, taskId, { query, failed: false, limit: 9 })).items.length;
  expect([await tried("newest"), await tried("step0x"), await tried("step1x"), await tried("step1999x")]).toEqual([
    1, 1, 0, 1,
  ]);
  expect((await getBrief(core, caller, taskId, { budget: 100 })).text).toContain("`make step0x`: exit 2");
});
