// What time does to sandboxes. The deadlines are in the database, so they hold across restarts.
import { sql } from "kysely";
import { unlessGone } from "../../contract/errors.ts";
import { system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { destroy } from "../machines/delete.ts";
import { inTurn, putAway, turnOf } from "./lifecycle.ts";
import { allSandboxes, isPaused, retainedUntil, type SandboxRow } from "./rows.ts";

async function strike(core: Core, row: SandboxRow): Promise<void> {
  const by = system(row.projectId);
  if ((retainedUntil(row) ?? Infinity) <= Date.now())
    return destroy(core, by, row, "it was paused for longer than its retention");
  if (isPaused(row) || row.endAt > Date.now()) return;
  if (row.onTimeout === "kill" && !row.pausesAgain) return destroy(core, by, row, "its timeout ended");
  await putAway(core, by, row, { memory: row.onTimeout !== "pauseDisk" });
}

/** It runs every second, and waits for nothing that it starts. */
export async function tendSandboxes(core: Core): Promise<void> {
  const now = Date.now();
  const due = await allSandboxes(core.db)
    .where((where) =>
      where.or([
        where("desired", "=", "running").and(where("endAt", "<=", now).or("pausedAt", "is not", null)),
        where("desired", "!=", "running").and(
          where("pausedAt", "is", null).or(sql<boolean>`"pausedAt" + "pausedRetention" * 1000 <= ${now}`),
        ),
      ]),
    )
    .execute();
  for (const { id, projectId } of due) {
    if (core.turns.busy(turnOf(id)) || core.operations.busy(id)) continue;
    const work = inTurn(core, system(projectId), id, (row) => strike(core, row));
    inBackground(core, "end a sandbox's time", unlessGone(work));
  }
}
