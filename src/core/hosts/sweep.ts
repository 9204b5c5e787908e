// Finishes on each host what was decided while it was away.
import { fromJson, toJson } from "../../store/json.ts";
import type { Remains } from "../../store/tables/hosts.ts";
import { system } from "../access/caller.ts";
import { holdUnrecorded } from "../core.ts";
import { newId } from "../ids.ts";
import { liveMachines } from "../machines/rows.ts";
import { noteServices } from "../services/definitions.ts";
import { record } from "../timeline/record.ts";
import type { FleetCore } from "./fleet.ts";
import { holding, onHost, removeCondemned } from "./holdings.ts";
import { allHosts, answers, type Site } from "./where.ts";

/** Known from the recovery on, so that the disk's keyed runs can be set aside for it then. */
export const rescueId = (diskId: string, host: string): string => newId("snapshot", `${diskId} ${host}`);

/** Keeps, as a named snapshot, the disk of a machine that went on elsewhere from an older upload. */
async function rescue(core: FleetCore, site: Site, diskId: string, remains: Remains): Promise<void> {
  const { machineId, generation, parentId, ...described } = remains;
  const id = rescueId(diskId, site.name);
  const { storage } = onHost(core, site);
  using _unrecorded = await holdUnrecorded(core, id);
  // A try that crashed may have left one.
  await storage.removeSnapshot(id);
  await storage.createSnapshot({ machineId, diskId }, id);
  const kept = await core.db.transaction().execute(async (db) => {
    await holding(db, diskId, site.name).set({ fate: "remove", remains: null }).execute();
    const machine = await liveMachines(db).where("id", "=", machineId).executeTakeFirst();
    if (!machine) {
      await db.deleteFrom("commandKeys").where("holderId", "=", id).execute();
      return false;
    }
    const { projectId, isolation } = machine;
    const usual = `lost-${site.name
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, "-")
      .slice(0, 30)}-${generation}`;
    const snapshots = db.selectFrom("snapshots").select("id");
    const taken = await snapshots.where((where) => where.and({ machineId, name: usual })).executeTakeFirst();
    const name = taken ? `${usual}-${id.slice(-6)}` : usual;
    await db
      .insertInto("snapshots")
      .values({
        ...described,
        id,
        projectId,
        machineId,
        machineName: machine.name,
        name,
        parentId: snapshots.where("id", "=", parentId),
        cause: "rollback",
        labels: toJson({}),
        isolation,
        lastUsedAt: Date.now(),
      })
      .execute();
    await noteServices(db, { machineId, snapshotId: id });
    const data = { snapshotId: id, name, cause: "rollback" };
    await record(db, system(projectId), { kind: "snapshot.taken", machineId, data });
    return true;
  });
  if (!kept) await storage.removeSnapshot(id);
}

export async function sweepHosts(core: FleetCore): Promise<void> {
  // A lease shows that the host's stale boots have been stopped.
  const sites = (await allHosts(core.db)).filter((row) => answers(core, row) && row.leaseLeft > 0);
  const owed = await core.db
    .selectFrom("holdings")
    .selectAll()
    .where("fate", "in", ["remove", "rescue"])
    // Quota groups go last.
    .orderBy("kind", "desc")
    .execute();
  const byHost = Map.groupBy(owed, (row) => row.host);
  const sweep = async (site: Site): Promise<void> => {
    for (const { id, remains } of byHost.get(site.name) ?? []) {
      try {
        if (remains) await rescue(core, site, id, fromJson(remains));
        await removeCondemned(core, site, id);
      } catch (err) {
        core.log.warn({ err, host: site.name, id }, "cannot finish what was left for a host's return");
      }
    }
  };
  await Promise.all(sites.map(sweep));
}
