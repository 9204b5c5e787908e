// A volume lives on the host of the first machine that mounts it, and never moves. So neither do its machines.
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { StoredMount } from "../../store/tables/volumes.ts";
import { type VolumeRow, volumeIdsIn, volumesOfMachine } from "../volumes/rows.ts";
import type { FleetCore } from "./fleet.ts";
import { askAll } from "./router/hosts.ts";

interface Mounting {
  id: string;
  /** Of a machine that has no row yet. */
  mounts?: StoredMount[] | undefined;
  only?: string | undefined;
  except?: string | undefined;
}

async function volumesOf(db: Database, { id, mounts }: Mounting): Promise<VolumeRow[]> {
  if (!mounts) return volumesOfMachine(db, id);
  const ids = volumeIdsIn(mounts);
  return ids.length === 0 ? [] : db.selectFrom("volumes").selectAll().where("id", "in", ids).orderBy("seq").execute();
}

function settle(db: Database, ids: string[], hostId: string): Promise<unknown> {
  return db.updateTable("volumes").set({ hostId }).where("id", "in", ids).where("hostId", "is", null).execute();
}

/** A volume from before its host joined a fleet has no host on record. */
export async function locateVolumes(core: FleetCore, machine: Mounting): Promise<void> {
  for (const { id, name, hostId, firstMountedAt } of await volumesOf(core.db, machine)) {
    if (hostId !== null || firstMountedAt === null) continue;
    const [host] = await askAll(core, async ({ volumes }, at) =>
      (await volumes.list()).volumes.some((each) => each.id === id) ? at : undefined,
    );
    if (!host)
      throw new BerthError("unavailable", `no host that answers has volume "${name}"`, { hint: "berth hosts" });
    await settle(core.db, [id], host);
  }
}

/** In placement's transaction. `choose` is told the one host that will do, if there is one. */
export async function chooseWithVolumes(
  db: Database,
  machine: Mounting,
  choose: (only: string | undefined) => Promise<string>,
): Promise<string> {
  const volumes = await volumesOf(db, machine);
  const [first, ...others] = volumes.filter(({ hostId }) => hostId !== null);
  const pinned = first?.hostId ?? undefined;
  const where = `volume "${first?.name}" is on host "${pinned}"`;
  const apart = others.find(({ hostId }) => hostId !== pinned);
  if (apart) {
    throw new BerthError("conflict", `${where}, and "${apart.name}" on "${apart.hostId}": no machine can mount both`, {
      hint: "copy the files of one into a new volume, which is made on the host of the machine that first mounts it",
      field: "mounts",
    });
  }
  if (pinned && (machine.except === pinned || (machine.only ?? pinned) !== pinned)) {
    throw new BerthError("conflict", `${where}, and a machine that mounts it cannot leave that host`, {
      hint: "copy its files out with `berth cp`, snapshot the machine, and create another from that with a new volume",
    });
  }
  const host = await choose(pinned ?? machine.only);
  const unplaced = volumes.flatMap(({ id, hostId }) => (hostId === null ? [id] : []));
  if (unplaced.length > 0) await settle(db, unplaced, host);
  return host;
}

const volumesOn = (db: Database, host: string) =>
  db.selectFrom("volumes").select("name").where("hostId", "=", host).orderBy("seq").execute();

/** What a drain cannot take off a host, apart from machines. */
export async function leftByDrain(core: FleetCore, host: string): Promise<string[]> {
  const caches = await askAll(core, async ({ volumes }, name) => (name === host ? volumes.listBuckets() : []));
  return [
    ...(await volumesOn(core.db, host)).map(({ name }) => `volume "${name}": volumes do not move`),
    ...caches.flat().flatMap(({ mounted, source }) => (mounted ? [] : [`writes to ${source} are not yet sent`])),
  ];
}

export async function refuseWithVolumes(db: Database, host: string): Promise<void> {
  const [first, ...others] = await volumesOn(db, host);
  if (!first) return;
  const more = others.length > 0 ? ` and ${others.length} more` : "";
  throw new BerthError("in_use", `host "${host}" has volume "${first.name}"${more}`, {
    hint: "copy out what you need, and `berth volume rm` each of them, in its project",
  });
}
