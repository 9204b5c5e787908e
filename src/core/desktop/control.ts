// Taking over and handing back. Control is a lease, which the driver's connection renews.
import type { Desktop, HandBack, HandBackControl, TakeControl } from "../../contract/api/desktop.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, liveMachines, type MachineRow } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { tellDesktop } from "./calls.ts";
import { holderFor, lockOf } from "./lock.ts";
import { requireStarted } from "./screen.ts";
import { presentDesktop } from "./status.ts";

/** Long enough for a page to connect again after a dropped connection. */
const LEASE_MS = 30_000;

const ENDINGS: Record<HandBack["how"], string> = {
  handedBack: "handed the desktop back",
  left: "left the desktop, which frees it",
  expired: "lost the connection to the desktop, which frees it",
  forced: "was made to give up the desktop",
};

interface Ending {
  holder: string;
  how: HandBack["how"];
  note?: string | undefined;
}

function anotherHasControl({ name }: MachineRow): BerthError {
  return new BerthError("person_has_control", `another person has control of the desktop of "${name}"`, {
    hint: "wait for them to hand it back, or use force",
  });
}

/** False if that holder no longer has it. */
async function endLease(db: Database, by: Caller, machineId: string, ending: Ending, at: number): Promise<boolean> {
  const { holder, how, note = null } = ending;
  const held = db.deleteFrom("desktopLeases").where((where) => where.and({ machineId, holder }));
  const lease = await (how === "expired" ? held.where("expiresAt", "<=", at) : held).returningAll().executeTakeFirst();
  if (!lease) return false;
  const { actor } = lease;
  const handBack = { actor, how, note, createdAt: at };
  await db
    .insertInto("desktopHandBacks")
    .values({ machineId, ...handBack })
    .onConflict((conflict) => conflict.column("machineId").doUpdateSet(handBack))
    .execute();
  const data = { holder: actor, how, durationMs: at - lease.createdAt };
  await record(db, by, { kind: "desktop.handedBack", machineId, data, summary: `${actor} ${ENDINGS[how]}` });
  return true;
}

/** Gives the desktop back to the agent, if `ending.holder` has it. */
export async function release(core: Core, by: Caller, machine: MachineRow, ending: Ending): Promise<void> {
  if ((await lockOf(core.db, machine.id)).holder !== ending.holder) return;
  const at = Date.now();
  // The clipboard is cleared before the agent is let in. If this is not heard, the agent's first call clears it.
  await tellDesktop(core, machine, { call: "ready", era: String(at) });
  await core.db.transaction().execute(async (db) => {
    if (await endLease(db, by, machine.id, ending, at))
      await db.deleteFrom("desktopRequests").where("machineId", "=", machine.id).execute();
  });
}

export async function takeControl(core: Core, caller: Caller, reference: string, input: TakeControl): Promise<Desktop> {
  const machine = await findMachine(core, caller, reference, "operate");
  await requireStarted(core.db, machine);
  const [machineId, holder = ""] = [machine.id, holderFor(caller, input.viewer)];
  await core.db.transaction().execute(async (db) => {
    const now = Date.now();
    const present = (await lockOf(db, machineId)).holder;
    if (present === holder) return renewLease(db, machineId, holder, now);
    if (present && input.force) await endLease(db, caller, machineId, { holder: present, how: "forced" }, now);
    const taken = await db
      .insertInto("desktopLeases")
      .values({ machineId, holder, actor: caller.actor, createdAt: now, expiresAt: now + LEASE_MS })
      .onConflict((conflict) => conflict.doNothing())
      .returning("holder")
      .executeTakeFirst();
    if (!taken) throw anotherHasControl(machine);
    await record(db, caller, {
      kind: "desktop.takenOver",
      machineId,
      summary: `${caller.actor} took over the desktop`,
    });
  });
  return presentDesktop(core.db, machine, holder);
}

export async function handBackControl(
  core: Core,
  caller: Caller,
  reference: string,
  { viewer, force, note }: HandBackControl,
): Promise<Desktop> {
  const machine = await findMachine(core, caller, reference, "operate");
  const { holder } = await lockOf(core.db, machine.id);
  const own = holder === holderFor(caller, viewer);
  if (holder && !own && !force) throw anotherHasControl(machine);
  if (holder) await release(core, caller, machine, { holder, how: own ? "handedBack" : "forced", note });
  return presentDesktop(core.db, machine);
}

export async function renewLease(db: Database, machineId: string, holder: string, heardAt: number): Promise<void> {
  await db
    .updateTable("desktopLeases")
    .set({ expiresAt: heardAt + LEASE_MS })
    .where((where) => where.and({ machineId, holder }))
    .where("expiresAt", "<", heardAt + LEASE_MS)
    .execute();
}

/** At start-up. Nobody could renew a lease while the server was away, and its holder may be half-way through a password. */
export async function awaitDrivers(core: Core): Promise<void> {
  await core.db
    .updateTable("desktopLeases")
    .set({ expiresAt: Date.now() + LEASE_MS })
    .execute();
}

export async function endLapsedLeases(core: Core): Promise<void> {
  const lapsed = await core.db.selectFrom("desktopLeases").selectAll().where("expiresAt", "<=", Date.now()).execute();
  for (const { machineId, holder } of lapsed) {
    const machine = await liveMachines(core.db).where("id", "=", machineId).executeTakeFirst();
    if (machine) await release(core, system(machine.projectId), machine, { holder, how: "expired" });
  }
}
