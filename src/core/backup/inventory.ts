import type { Database } from "../../store/store.ts";

/** A snapshot or a disk that a database names. */
export interface Stored {
  kind: "snapshots" | "disks";
  id: string;
  machineId: string;
  /** For people. */
  label: string;
  imageDigest: string;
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
  return [...snapshots.values(), ...disks.values()];
}

/** The oldest project's id, which is random and lasts as long as the home does. */
export async function identifyHome(db: Database): Promise<string> {
  return (await db.selectFrom("projects").select("id").orderBy("seq").limit(1).executeTakeFirst())?.id ?? "";
}
