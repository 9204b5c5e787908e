// A boot that carries on from saved state, and what becomes of the commands that were running in it.
import type { BootStatus, Resumption } from "../../host/interface/machines.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { SavedState } from "../../store/tables/live.ts";
import type { Caller } from "../access/caller.ts";
import { watchCommand } from "../commands/ending.ts";
import type { CommandRow } from "../commands/rows.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { bootOf, change, type MachineRow } from "../machines/rows.ts";
import { expectAttempt } from "../tasks/attempts.ts";
import { commandStarted } from "../timeline/commands.ts";
import { record } from "../timeline/record.ts";

/** Derived, so that the next server knows it if this one dies before it is recorded. */
const idInCopy = (machine: MachineRow, id: string): string =>
  newId("command", `${machine.id} ${machine.generation} ${id}`);

export function resumptionOf(machine: MachineRow): Resumption | undefined {
  if (!machine.savedState) return undefined;
  const { id: stateId, commands, own } = fromJson(machine.savedState);
  return { stateId, commandIds: Object.fromEntries(own ? [] : commands.map(({ id }) => [id, idInCopy(machine, id)])) };
}

async function insertCopy(
  db: Database,
  by: Caller,
  machine: MachineRow,
  original: SavedState["commands"][number] & Pick<CommandRow, "serverId">,
): Promise<CommandRow> {
  const { attach, background, ...request } = fromJson(original.request);
  const row = await db
    .insertInto("commands")
    .values({
      ...original,
      ...bootOf(machine),
      id: idInCopy(machine, original.id),
      projectId: machine.projectId,
      // Its client stays with the original. The copy waits for no reader, and keeps its machine awake only by working.
      request: toJson({ ...request, attach: false, background: background || attach }),
      state: "running",
      timedOut: 0,
      outputBytes: 0,
    })
    .returningAll()
    .executeTakeFirstOrThrow();
  await expectAttempt(db, machine, row);
  if (row.key !== null) {
    await db
      .insertInto("commandKeys")
      .values({ holderId: machine.id, key: row.key, commandId: row.id })
      .onConflict((conflict) => conflict.columns(["holderId", "key"]).doUpdateSet({ commandId: row.id }))
      .execute();
  }
  await record(db, by, {
    kind: "command.started",
    machineId: machine.id,
    data: { ...commandStarted(row), copyOf: original.id },
  });
  return row;
}

/** Records how a boot that was to carry on from saved state came up. The state is spent either way. */
export async function noteResumed(
  core: Core,
  by: Caller,
  machine: MachineRow,
  { fellBack }: BootStatus,
): Promise<MachineRow> {
  if (!machine.savedState) return machine;
  const { commands, own } = fromJson(machine.savedState);
  const copies: CommandRow[] = [];
  const row = await core.db.transaction().execute(async (db) => {
    if (fellBack !== undefined) {
      const reason = `it started from its disk alone, as its saved memory could not be loaded: ${fellBack}`;
      await record(db, by, { kind: "machine.memoryLost", machineId: machine.id, data: { reason }, summary: reason });
      return change(db, machine, { savedState: null, knowledge: null, reason });
    }
    for (const command of commands) {
      if (!own) copies.push(await insertCopy(db, by, machine, { ...command, serverId: core.peers.id }));
      else
        await db
          .updateTable("commands")
          .set(bootOf(machine))
          .where("id", "=", command.id)
          .where("endedAt", "is", null)
          .execute();
    }
    await record(db, by, {
      kind: "machine.memoryLoaded",
      machineId: machine.id,
      summary: "carried on from saved memory",
    });
    return change(db, machine, { savedState: null });
  });
  for (const copy of copies) void watchCommand(core, copy);
  core.commands.nudge(machine.id);
  return row;
}
