// What happens on a host before it gets a lease of a new epoch. Until then its machines are frozen and can send nothing.
import type { Host } from "../../host/interface/host.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import { mapLimited } from "../../lib/turns.ts";
import { system } from "../access/caller.ts";
import { bootSpec } from "../machines/boot-spec.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import type { FleetCore } from "./fleet.ts";
import { noteHolding } from "./holdings.ts";
import { SAYS_LOST } from "./stranded.ts";
import { holdersOf } from "./where.ts";

const AT_ONCE = 16;

/** Records what the host has that the database does not place anywhere, as when one host becomes the first of a fleet. */
async function takeStock(core: FleetCore, host: string, link: Host): Promise<void> {
  const { disks, snapshots } = await link.storage.list();
  const recorded = await core.db.selectFrom("holdings").select("id").where("host", "=", host).execute();
  const known = new Set(recorded.map(({ id }) => id));
  for (const id of snapshots.filter((each) => !known.has(each))) {
    const fetched = (await holdersOf(core.db, id)).length > 0;
    await noteHolding(core.db, { id, host, kind: "snapshot" }, { fetched });
  }
  for (const id of disks.filter((each) => !known.has(each))) {
    await core.db.transaction().execute(async (db) => {
      const machine = await db
        .selectFrom("machines")
        .select(["id", "host"])
        .where("diskId", "=", id)
        .executeTakeFirst();
      // An old copy of a disk that lives elsewhere.
      if (machine?.host && machine.host !== host) return;
      await noteHolding(db, { id, host, kind: "disk" });
      if (!machine || machine.host) return;
      await db
        .insertInto("stays")
        .values({ machineId: machine.id, fromGeneration: 0, host, createdAt: Date.now() })
        .execute();
      await db.updateTable("machines").set({ host }).where("id", "=", machine.id).execute();
    });
  }
}

/** A command that was reported as interrupted may be run again by its client, so it must not go on. */
async function mayCarryOn(core: FleetCore, boot: BootRef, machine: MachineRow | undefined): Promise<boolean> {
  if (machine?.generation !== boot.generation || machine.desired === "archived") return false;
  const cutOff = await core.db
    .selectFrom("commands")
    .select("id")
    .where("machineId", "=", boot.machineId)
    .where("generation", "=", boot.generation)
    .where("state", "in", ["running", "interrupted"])
    .limit(1)
    .executeTakeFirst();
  return cutOff === undefined;
}

export async function rejoin(core: FleetCore, host: string, link: Host): Promise<void> {
  await takeStock(core, host, link);
  const rows = await liveMachines(core.db).where("host", "=", host).where("state", "!=", "archived").execute();
  const machines = new Map(rows.map((row) => [row.id, row]));
  const carryingOn = new Set<string>();

  await mapLimited(await link.machines.list(), AT_ONCE, async ({ machineId, generation }) => {
    const [boot, machine] = [{ machineId, generation }, machines.get(machineId)];
    if (machine && (await mayCarryOn(core, boot, machine))) {
      // Its rules and secrets may have been taken away meanwhile.
      const [applied] = await Promise.allSettled([bootSpec(core, machine).then((spec) => link.machines.apply(spec))]);
      if (applied.status === "fulfilled") return void carryingOn.add(machineId);
    }
    // Not thawed, even to be told: the machine may be running elsewhere.
    await link.machines.stop(boot, { manner: "discard", reason: `its host "${host}" was lost` });
  });

  const resting = core.db.updateTable("machines").where((where) => where.and({ host, state: "archived" }));
  await resting.where(SAYS_LOST).set({ reason: null }).execute();
  // The host's steward takes it from here.
  for (const { id, projectId, desired } of rows.filter((row) => row.state === "failed")) {
    const resumed = desired === "asleep" ? "asleep" : "running";
    const restarted = desired === "archived" ? "stopping" : "starting";
    await core.db.transaction().execute(async (db) => {
      const { numUpdatedRows } = await db
        .updateTable("machines")
        .set({ state: carryingOn.has(id) ? resumed : restarted, reason: null })
        .where((where) => where.and({ id, host, state: "failed" }))
        .executeTakeFirst();
      if (numUpdatedRows === 0n) return;
      const summary = `its host ${host} is back, and it ${carryingOn.has(id) ? "carries on" : "has its disk as it was"}`;
      await record(db, system(projectId), { kind: "machine.hostReturned", machineId: id, data: { host }, summary });
    });
  }
}
