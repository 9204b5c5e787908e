// Moves a machine to another host: it is archived, with its memory if its tier can save that, and resumed there.
import type { Machine } from "../../contract/api/machines.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { TIERS } from "../../contract/tiers.ts";
import { type Caller, requireOperator, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { saveToArchive } from "../live/save.ts";
import type { Errand } from "../machines/converge.ts";
import { moveTo } from "../machines/lifecycle.ts";
import { change, findMachine, type MachineRow, operate, presentMachine, reload } from "../machines/rows.ts";
import { takeBackup } from "../objects/backups.ts";
import { isAtRest, requireObjectStore, snapshotById } from "../objects/rows.ts";
import { isHostAway } from "./away.ts";
import type { FleetCore } from "./fleet.ts";
import { findHost, requireFleet } from "./inspect.ts";
import { type Claim, claimRoom, needOf } from "./place.ts";
import { relocate, removeOtherCopies } from "./relocate.ts";
import { supplyImage, uploadFromHolder } from "./supply.ts";
import { siteNamed } from "./where.ts";

/** It lasts for one command or one step of a build, which a move would cut off. */
export const isPassing = (row: MachineRow): boolean => row.ephemeral === 1 || row.stepKey !== null;

const wantsToRun = (row: MachineRow): boolean => row.desired !== "archived" && row.state !== "failed";

const roomElsewhere = (core: FleetCore, row: MachineRow, to: string | undefined): Promise<Claim> =>
  claimRoom(core, { ...needOf(row, wantsToRun(row)), except: row.host ?? undefined, only: to });

/** Sends most of it while it still runs. That keeps the stop short, and finds a store that is down before anything stops. */
async function sendAhead(core: FleetCore, machine: MachineRow, to: string | undefined): Promise<void> {
  const target = await operate(core, machine, async (row) => {
    if (row.host !== machine.host) return undefined;
    using room = await roomElsewhere(core, row, to);
    return { host: room.host, backup: wantsToRun(row) ? await takeBackup(core, row) : undefined };
  });
  if (!target) return;
  const { host, backup } = target;
  if (backup) {
    await uploadFromHolder(core, backup).catch(async (error: unknown) => {
      // A newer back-up may have replaced it meanwhile. The move then sends whatever is missing.
      if (await snapshotById(core.db, backup.id)) throw error;
    });
  }
  await supplyImage(core, machine.imageDigest, await siteNamed(core.db, host));
}

async function stop(core: FleetCore, machine: MachineRow, errand: Errand): Promise<MachineRow> {
  if (isAtRest(machine)) return machine;
  let row = machine;
  if (wantsToRun(row)) {
    const resumeAs = row.desired === "asleep" ? "asleep" : "running";
    await core.db
      .insertInto("moves")
      .values({ machineId: row.id, resumeAs })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    if (TIERS[row.isolation].live && row.mounts === null) row = await saveToArchive(core, row);
  }
  const reason = "it is being moved to another host";
  row = await moveTo(core, row, "archived", { ...errand, reason, stopReason: "the machine was moved to another host" });
  // Nobody asked for it to be archived, so `deleteAfter` does not count from now.
  return change(core.db, row, { deleteAt: null });
}

/** Starts a machine that a move had stopped, on whichever host has it now. The caller holds its turn. */
async function endMove(core: FleetCore, machine: MachineRow, errand: Errand): Promise<MachineRow> {
  const owed = await core.db.selectFrom("moves").selectAll().where("machineId", "=", machine.id).executeTakeFirst();
  let row = await reload(core.db, machine);
  if (!owed) return row;
  const settle = () => core.db.deleteFrom("moves").where("machineId", "=", machine.id).execute();
  try {
    await removeOtherCopies(core, row);
    row = await moveTo(core, row, "running", { ...errand, withinQuota: true });
    if (owed.resumeAs === "asleep") row = await moveTo(core, row, "asleep", errand);
  } catch (error) {
    // These pass, so it is tried again.
    if (!isHostAway(error) && !hasCode(error, "unavailable", "no_capacity")) await settle();
    throw error;
  }
  await settle();
  return row;
}

/** Do not hold the machine's turn. If this fails, the machine runs on where it was. */
export async function move(core: FleetCore, machine: MachineRow, by: Caller, to?: string): Promise<MachineRow> {
  await sendAhead(core, machine, to);
  return operate(core, machine, async (row, signal) => {
    if (row.host !== machine.host) return row;
    const errand = { by, signal };
    let room: Claim | undefined;
    try {
      room = await roomElsewhere(core, row, to);
      await relocate(core, await stop(core, row, errand), room.host, by, signal);
      return await endMove(core, row, errand);
    } catch (error) {
      // Its old host must admit it afresh.
      room?.[Symbol.dispose]();
      room = undefined;
      await endMove(core, row, errand).catch((err: unknown) =>
        core.log.error({ err, machine: row.id }, "cannot start a machine again after its move failed"),
      );
      throw error;
    } finally {
      room?.[Symbol.dispose]();
    }
  });
}

/** For the moves whose server died. */
export function finishMove(core: FleetCore, machine: MachineRow): Promise<unknown> {
  return operate(core, machine, (row, signal) => endMove(core, row, { by: system(row.projectId), signal }));
}

export async function moveMachine(
  core: Core,
  caller: Caller,
  reference: string,
  { to }: { to?: string | undefined },
): Promise<Machine> {
  requireOperator(caller);
  const machine = await findMachine(core, caller, reference, "operate");
  requireFleet(core, "move a machine");
  if (to !== undefined && (await findHost(core, to)).name === machine.host) return presentMachine(machine);
  requireObjectStore(core, "move a machine");
  if (isPassing(machine)) {
    throw new BerthError("conflict", `machine "${machine.name}" lasts for one command, so it cannot be moved`, {
      hint: "wait for its command to end",
    });
  }
  return presentMachine(await move(core, machine, caller, to));
}
