// Keeps the record of which host has which disk and snapshot.
import type { Host } from "../../host/interface/host.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { HostFacts } from "../../store/tables/hosts.ts";
import type { Row } from "../../store/tables.ts";
import { unlessAway } from "./away.ts";
import type { FleetCore } from "./fleet.ts";
import { noteImageNames } from "./images.ts";
import { answers, linkTo, type Site } from "./where.ts";

type Holding = Pick<Row<"holdings">, "id" | "host" | "kind">;

export async function noteHolding(db: Database, holding: Holding, { fetched = false } = {}): Promise<void> {
  const state = { fate: "keep", fetched: fetched ? 1 : 0, remains: null } as const;
  await db
    .insertInto("holdings")
    .values({ ...holding, ...state })
    .onConflict((conflict) => conflict.columns(["id", "host"]).doUpdateSet(state))
    .execute();
}

/** Has it removed, unless there is a record of it already. */
export async function condemn(db: Database, stray: Holding): Promise<void> {
  await db
    .insertInto("holdings")
    .values({ ...stray, fate: "remove", fetched: 0 })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export const holding = (db: Database, id: string, host: string) =>
  db.updateTable("holdings").where("id", "=", id).where("host", "=", host);

/** A disk keeps its id from host to host, so its arrival on one must not cross the removal of an old copy there. */
const holdingTurn = <T>(core: FleetCore, id: string, host: string, work: () => Promise<T>): Promise<T> =>
  core.turns.take(`holding:${id}@${host}`, work);

/** Removes it from the host, if that is still its fate. */
export function removeCondemned(core: FleetCore, site: Site, id: string): Promise<void> {
  return holdingTurn(core, id, site.name, async () => {
    const which = { id, host: site.name, fate: "remove" } as const;
    const found = core.db.selectFrom("holdings").select("kind");
    const row = await found.where((where) => where.and(which)).executeTakeFirst();
    if (!row) return;
    const { storage } = linkTo(core, site);
    if (row.kind === "disk") await storage.removeDisk(id);
    else if (row.kind === "snapshot") await storage.removeSnapshot(id);
    else await storage.forgetMachine(id);
    await core.db
      .deleteFrom("holdings")
      .where((where) => where.and(which))
      .execute();
  });
}

/** A host that is away removes it when it is back. */
export async function removeFrom(core: FleetCore, site: Site, id: string): Promise<void> {
  await holding(core.db, id, site.name).where("fate", "=", "keep").set({ fate: "remove" }).execute();
  if (answers(core, site)) await unlessAway(removeCondemned(core, site, id));
}

/** The machine no longer has a disk there. */
export const closeAccount = (db: Database, machineId: string, host: string): Promise<void> =>
  condemn(db, { id: machineId, host, kind: "account" });

/** Stores what the host has room for, and its images. One reading at a time, so that an older one never lands last. */
export function readFacts(core: FleetCore, name: string, host: Host): Promise<void> {
  return core.turns.take(`facts:${name}`, async () => {
    const [capacity, images] = await Promise.all([host.capacity(), host.images.list()]);
    const { defaultName: defaultImage, hostsOwn: ownImage } = host.images;
    const facts = toJson<HostFacts>({ capacity, images, defaultImage, ownImage, sftpServer: host.sftpServer });
    await noteImageNames(core.db, images);
    await core.db.updateTable("hosts").set({ facts }).where("name", "=", name).execute();
  });
}

/** One host, with what is made on it and removed from it recorded. Throws if it is lost. */
export function onHost(core: FleetCore, site: Site): Host {
  const link = linkTo(core, site);
  const host = site.name;
  return {
    ...link,
    objects: {
      ...link.objects,
      async fetch(job, signal) {
        const { into } = job;
        if (into.kind === "image") return link.objects.fetch(job, signal).then(() => readFacts(core, host, link));
        const id = into.kind === "disk" ? into.diskId : into.snapshotId;
        await holdingTurn(core, id, host, async () => {
          await link.objects.fetch(job, signal);
          await noteHolding(core.db, { id, host, kind: into.kind }, { fetched: true });
        });
      },
    },
    storage: {
      ...link.storage,
      // Noted first, so that what a crash leaves can be found.
      async createDisk(disk, options) {
        await noteHolding(core.db, { id: disk.diskId, host, kind: "disk" });
        await link.storage.createDisk(disk, options);
      },
      async createSnapshot(disk, id) {
        await noteHolding(core.db, { id, host, kind: "snapshot" });
        await link.storage.createSnapshot(disk, id);
      },
      removeDisk: (id) => removeFrom(core, site, id),
      removeSnapshot: (id) => removeFrom(core, site, id),
    },
  };
}
