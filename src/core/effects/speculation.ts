// How speculation passes from machine to machine. Each function runs in the transaction that makes the change.
import { sql } from "kysely";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import { newId } from "../ids.ts";
import { change, type MachineRow } from "../machines/rows.ts";
import { restoreKnowledge } from "./knowledge.ts";
import { pendingOf, withdraw } from "./rows.ts";

export const heldFor = (db: Database, machineId: string) => pendingOf(db, machineId).where("hold", "=", "speculative");

/** The new disk believes these held, so keeping it must send them. */
async function copyHeld(db: Database, from: string, to: MachineRow, until: number): Promise<void> {
  for (const { seq: _, ...effect } of await heldFor(db, from).where("createdAt", "<=", until).execute()) {
    const id = newId("effect");
    await db
      .insertInto("effects")
      .values({ ...effect, id, taskId: to.taskId, machineId: to.id, machineName: to.name })
      .execute();
    await db
      .insertInto("effectParts")
      .columns(["effectId", "part", "sealed"])
      .expression((query) =>
        query
          .selectFrom("effectParts")
          .select([sql.val(id).as("effectId"), "part", "sealed"])
          .where("effectId", "=", effect.id),
      )
      .execute();
  }
}

/**
 * For a machine that starts from a snapshot. It knows the effects that the snapshot knew. If that is a speculative
 * machine's, the new one is speculative too, whether or not that was asked for, and at most one of them can be kept.
 */
export async function inheritEffects(
  db: Database,
  machine: MachineRow,
  { snapshotId, speculative }: { snapshotId: string; speculative: boolean },
): Promise<MachineRow> {
  await restoreKnowledge(db, { machineId: machine.id, snapshotId, isFork: machine.forkedFrom !== null });
  const snapshot = await db.selectFrom("snapshots").selectAll().where("id", "=", snapshotId).executeTakeFirstOrThrow();
  const sourceId = machine.forkedFrom ?? snapshot.machineId;
  const source = await db.selectFrom("machines").selectAll().where("id", "=", sourceId).executeTakeFirst();
  if (!source?.speculative) {
    return speculative ? change(db, machine, { speculative: 1, contest: sourceId, standing: "open" }) : machine;
  }
  if (source.standing === "keeping") {
    throw new BerthError(
      "conflict",
      `machine "${source.name}" is being kept, and some of its writes are not yet sent`,
      {
        hint: `finish that first: berth keep ${source.name}`,
      },
    );
  }
  // Work can be salvaged from a fork that lost, by starting a machine from its snapshot and keeping that.
  const isSalvage = source.standing === "lost" && machine.forkedFrom === null;
  const place = isSalvage ? ({ contest: machine.id, standing: "open" } as const) : source;
  await copyHeld(db, source.id, machine, snapshot.createdAt);
  return change(db, machine, { speculative: 1, contest: place.contest, standing: place.standing });
}

/** The work that a speculative machine is rolled back past is abandoned, and its writes with it. */
export async function rollBackEffects(
  db: Database,
  by: Caller,
  machineId: string,
  snapshot: { id: string; createdAt: number },
): Promise<void> {
  await restoreKnowledge(db, { machineId, snapshotId: snapshot.id, isFork: false });
  const abandoned = await heldFor(db, machineId)
    .where("state", "=", "held")
    .where("createdAt", ">", snapshot.createdAt)
    .execute();
  await withdraw(db, by, abandoned, "its machine was rolled back");
}

/** A held write goes out under its machine's rules and secrets, which go with the machine. */
export async function withdrawAllOf(db: Database, by: Caller, machineId: string): Promise<void> {
  await withdraw(db, by, await pendingOf(db, machineId).execute(), "its machine was deleted");
}

/** What goes out through `ssh -R` does not pass the gateway. */
export function refuseTunnelOut({ name, speculative }: MachineRow): void {
  if (!speculative) return;
  throw new BerthError(
    "conflict",
    `machine "${name}" is speculative, and a remote forward could carry a write unseen`,
    {
      hint: `berth keep ${name}`,
    },
  );
}
