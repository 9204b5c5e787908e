// Events expire from the front of the whole record, and so from the front of every chain. Each chain keeps the hash of the
// last one that went, so what is left can still be checked, and a front that was cut any other way shows.
import { deleteInBatches } from "../../store/batches.ts";
import type { Database } from "../../store/store.ts";

const BATCH = 200;

async function expireSome(db: Database, before: number): Promise<number> {
  const oldest = await db
    .selectFrom("events")
    .select(["seq", "time", "hash", "projectId", "machineId", "taskId"])
    .orderBy("seq")
    .limit(BATCH)
    .execute();
  const young = oldest.findIndex(({ time }) => time >= before);
  const old = young < 0 ? oldest : oldest.slice(0, young);

  const fronts = new Map<string, { count: number; base: string; baseSeq: number }>();
  for (const { seq, hash, projectId, machineId, taskId } of old) {
    for (const id of [projectId, machineId, taskId]) {
      if (id !== null) fronts.set(id, { count: (fronts.get(id)?.count ?? 0) + 1, base: hash, baseSeq: seq });
    }
  }
  if (fronts.size === 0) return 0;
  for (const [id, { count, ...front }] of fronts) {
    await db
      .updateTable("chains")
      .set((set) => ({ ...front, expired: set("expired", "+", count) }))
      .where("id", "=", id)
      .execute();
  }
  const seqs = old.map(({ seq }) => seq);
  await db.deleteFrom("events").where("seq", "in", seqs).execute();
  // A deleted machine is forgotten with its last event.
  await db
    .deleteFrom("chains")
    .where("id", "in", [...fronts.keys()])
    .where("id", "like", "m-%")
    .whereRef("expired", "=", "length")
    .where("id", "not in", db.selectFrom("machines").select("id"))
    .execute();
  return old.length;
}

/** In batches, so that requests get their turn in between. */
export async function expireEvents(db: Database, before: number): Promise<void> {
  while ((await db.transaction().execute((transaction) => expireSome(transaction, before))) === BATCH) {
    await new Promise(setImmediate);
  }
}

/** Removes the events that deleted projects left, which nobody can read any more. It is safe to stop at any point. */
export async function forgetDeletedProjects(db: Database): Promise<void> {
  const projects = db.selectFrom("events").select("projectId").orderBy("projectId").limit(1);
  const after = async (id: string) => (await projects.where("projectId", ">", id).executeTakeFirst())?.projectId;
  for (let id = await after(""); id !== undefined; id = await after(id)) {
    if (await db.selectFrom("projects").select("id").where("id", "=", id).executeTakeFirst()) continue;
    const some = db.selectFrom("events").select("seq").where("projectId", "=", id).limit(BATCH);
    await deleteInBatches(db.deleteFrom("events").where("seq", "in", some));
  }
}
