// Makes the host and the database agree again: after a restart of the server or the host, and when a machine dies.
import { unlessGone } from "../../contract/errors.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import { mapLimited } from "../../lib/turns.ts";
import { system } from "../access/caller.ts";
import { adoptCommands } from "../commands/ending.ts";
import { type Core, inBackground } from "../core.ts";
import { record } from "../timeline/record.ts";
import { applyToBoot } from "./boot-spec.ts";
import { converge } from "./converge.ts";
import { finishDeletion } from "./delete.ts";
import { halt } from "./halt.ts";
import { change, liveMachines, type MachineRow, operate } from "./rows.ts";

export const BOOTS_AT_ONCE = 4;
const CRASH_LOOP = { exits: 5, withinMs: 60_000 };

export const carriesOn = (row: MachineRow, boot: BootRef | undefined): boolean =>
  boot?.generation === row.generation && row.state !== "stopping" && row.desired !== "archived";

export function reconcile(core: Core, machine: MachineRow): Promise<unknown> {
  if (machine.desired === "deleted") return finishDeletion(core, machine.id);
  return operate(core, machine, (row, signal) => converge(core, row, { by: system(row.projectId), signal }));
}

/** When this resolves, every state in the database is true. Machines that must boot do so in the background. */
export async function recoverMachines(core: Core): Promise<void> {
  const boots = new Map((await core.host.machines.list()).map((boot) => [boot.machineId, boot]));
  const rows = await core.db
    .selectFrom("machines")
    .selectAll()
    .where((where) => where.or([where("desired", "!=", "archived"), where("state", "!=", "archived")]))
    .execute();
  const unsettled: MachineRow[] = [];

  await mapLimited(rows, 16, async (row) => {
    const boot = boots.get(row.id);
    boots.delete(row.id);
    if (row.desired === "deleted") return unsettled.push(row);
    try {
      await applyToBoot(core, row);
    } catch (err) {
      core.log.error({ err, machine: row.id }, "cannot adopt a machine; restarting it");
      return unsettled.push(await change(core.db, row, { state: "stopping" }));
    }
    if (carriesOn(row, boot)) return reconcile(core, row);
    return unsettled.push(
      await change(core.db, row, { state: boot || row.desired === "archived" ? "stopping" : "starting" }),
    );
  });
  for (const stray of boots.values())
    await core.host.machines.stop(stray, { manner: "discard", reason: "it has no record" });
  await adoptCommands(core);

  const attempt = (row: MachineRow): Promise<unknown> =>
    reconcile(core, row).catch((err: unknown) =>
      core.log.error({ err, machine: row.id }, "cannot bring a machine back"),
    );
  inBackground(core, "bring machines back", mapLimited(unsettled, BOOTS_AT_ONCE, attempt));
}

/** A machine is always on: one that reboots, powers off or crashes is started again, unless it keeps doing so. */
export function restartMachinesThatExit(core: Core): void {
  let exits: { machineId: string; at: number }[] = [];

  async function restart({ machineId, generation }: BootRef): Promise<void> {
    exits = [...exits.filter((exit) => Date.now() - exit.at < CRASH_LOOP.withinMs), { machineId, at: Date.now() }];
    const machine = await liveMachines(core.db).where("id", "=", machineId).executeTakeFirst();
    if (!machine) return;
    await operate(core, machine, async (row, signal) => {
      if (row.generation !== generation || row.state === "archived") return;
      const by = system(row.projectId);
      await record(core.db, by, { kind: "machine.exited", machineId, data: { generation } });
      if (exits.filter((exit) => exit.machineId === machineId).length < CRASH_LOOP.exits) {
        await converge(core, row, { by, signal });
        return;
      }
      const reason = `it stopped by itself ${CRASH_LOOP.exits} times within a minute`;
      await change(core.db, row, { state: "failed", reason });
      await record(core.db, by, { kind: "machine.failed", machineId, data: { reason } });
    });
  }

  core.host.machines.onExit((boot) => inBackground(core, "restart a machine", unlessGone(restart(boot))));
}

/** For `berth down`. What should be running stays so in the database, and comes back at the next start. */
export async function shutDownMachines(core: Core): Promise<void> {
  core.operations.close();
  await mapLimited(await core.host.machines.list(), 16, ({ machineId }) =>
    core.operations.runLast(machineId, () => halt(core, machineId, { manner: "clean", reason: "Berth was shut down" })),
  );
}
