import type { Database } from "../../store/store.ts";

/** A snapshot, a disk or a volume that a database names. */
export interface Stored {
  kind: "snapshots" | "disks" | "volumes";
  id: string;
  /** Whose limit it counts against. A volume has its own. */
  machineId: string;
  /** The machines that mount a volume. */
  writers?: string[];
  /** For people. */
  label: string;
  imageDigest?: string;
  createdAt: number;
  /** What it shares most of its data with. */
  parent: Stored | undefined;
}

/** All that a back-up of this database must hold, each after its parent. Machines for one command are left out, as is what only object storage has. */
export async function takeInventory(db: Database): Promise<Stored[]> {
  const snapshots = new Map<string | null, Stored>();
  for (const row of await db.selectFrom("snapshots").selectAll().orderBy("seq").execute()) {
    if (row.dropped) continue;
    const { id, machineId, imageDigest, createdAt } = row;
    const [label, parent] = [`snapshot ${row.machineName}@${row.name ?? id}`, snapshots.get(row.parentId)];
    snapshots.set(id, { kind: "snapshots", id, machineId, label, imageDigest, createdAt, parent });
  }
  const disks = new Map<string | null, Stored>();
  const machines = db.selectFrom("machines").selectAll().where("desired", "!=", "deleted").where("ephemeral", "=", 0);
  for (const row of await machines.orderBy("seq").execute()) {
    if (row.droppedDiskId === row.diskId) continue;
    const { id: machineId, diskId: id, imageDigest, createdAt } = row;
    // A fork still shares data with its source after the snapshot between them is deleted.
    const parent = snapshots.get(row.snapshotId) ?? disks.get(row.forkedFrom);
    disks.set(machineId, {
      kind: "disks",
      id,
      machineId,
      label: `machine ${row.name}`,
      imageDigest,
      createdAt,
      parent,
    });
  }
  const mounts = Map.groupBy(await db.selectFrom("volumeMounts").selectAll().execute(), (row) => row.volumeId);
  const made = db.selectFrom("volumes").selectAll().where("firstMountedAt", "is not", null).orderBy("seq");
  const volumes = (await made.execute()).map(({ id, name, createdAt }): Stored => {
    const writers = (mounts.get(id) ?? []).map(({ machineId }) => machineId);
    return { kind: "volumes", id, machineId: id, writers, label: `volume ${name}`, createdAt, parent: undefined };
  });
  return [...snapshots.values(), ...disks.values(), ...volumes];
}

/** The oldest project's id, which is random and lasts as long as the home does. */
export async function identifyHome(db: Database): Promise<string> {
  return (await db.selectFrom("projects").select("id").orderBy("seq").limit(1).executeTakeFirst())?.id ?? "";
}
