// A volume is a row from its creation, and is made on a host by the first machine that mounts it.
import type { Page, PageQuery } from "../../contract/api/values.ts";
import type { CreateVolume, Volume } from "../../contract/api/volumes.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, GiB } from "../../contract/units.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, idFor, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { readPage, timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { heldBy, quotaOf } from "../usage/quota-checks.ts";
import { discardUnsent } from "./buckets.ts";
import { findVolume, type VolumeRow } from "./rows.ts";

const DEFAULT_SIZE = 10 * GiB;
const VOLUMES_PER_PROJECT = 1000;

async function machinesWith(db: Database, volumeId: string): Promise<string[]> {
  const mounting = db.selectFrom("volumeMounts").select("machineId").where("volumeId", "=", volumeId);
  const rows = await db.selectFrom("machines").select("name").where("id", "in", mounting).orderBy("seq").execute();
  return rows.map(({ name }) => name);
}

async function present(db: Database, row: VolumeRow, bytes?: number): Promise<Volume> {
  const { id, name, size } = row;
  const used = bytes ?? (row.firstMountedAt === null ? 0 : null);
  return { id, name, size, used, machines: await machinesWith(db, id), createdAt: timeOf(row.createdAt) };
}

async function checkRoom(db: Database, projectId: string, size: number): Promise<void> {
  const others = await db.selectFrom("volumes").select("id").where("projectId", "=", projectId).execute();
  if (others.length >= VOLUMES_PER_PROJECT) {
    throw new BerthError("conflict", `a project can have at most ${VOLUMES_PER_PROJECT} volumes`, {
      hint: "delete one with `berth volume rm`",
    });
  }
  const quota = await quotaOf(db, projectId);
  const limit = quota ? fromJson(quota.limits).stored : null;
  if (!quota || limit === null) return;
  const left = Math.max(0, limit - (await heldBy(db, projectId)).stored);
  if (size <= left) return;
  const message = `project "${quota.name}" may store ${formatSize(left)} more, and the volume would take ${formatSize(size)}`;
  throw new BerthError("quota_exceeded", message, {
    hint: `give a smaller --size, or ask the operator for more: berth --project ${quota.name} quota --stored SIZE`,
    field: "size",
  });
}

export async function createVolume(core: Core, caller: Caller, input: CreateVolume): Promise<Volume> {
  requireScope(caller, "operate");
  const [id, { projectId }, { name, size = DEFAULT_SIZE }] = [idFor(caller, "volume"), caller, input];
  const row = await core.db.transaction().execute(async (db) => {
    const named = db.selectFrom("volumes").selectAll().where("projectId", "=", projectId).where("name", "=", name);
    const earlier = await named.executeTakeFirst();
    if (earlier?.id === id) return earlier;
    if (earlier) {
      throw new BerthError("already_exists", `there is already a volume "${name}"`, {
        hint: "choose another name, or mount that volume",
        field: "name",
      });
    }
    await checkRoom(db, projectId, size);
    await record(db, caller, { kind: "volume.created", data: { name, size: formatSize(size) } });
    const values = { id, projectId, name, size, createdAt: Date.now() };
    return db.insertInto("volumes").values(values).returningAll().executeTakeFirstOrThrow();
  });
  await core.store.flush();
  return present(core.db, row);
}

export async function listVolumes(core: Core, caller: Caller, query: PageQuery): Promise<Page<Volume>> {
  const rows = core.db.selectFrom("volumes").selectAll().where("projectId", "=", caller.projectId);
  const { items, nextCursor } = await readPage(rows, query);
  const used = new Map((await core.host.volumes.list()).volumes.map(({ id, bytes }) => [id, bytes]));
  return { items: await Promise.all(items.map((row) => present(core.db, row, used.get(row.id)))), nextCursor };
}

/** The row goes first. What a crash then leaves is for `berth prune`. */
export async function deleteVolume(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "operate");
  if (await discardUnsent(core, caller, reference)) return;
  const { id } = await core.db.transaction().execute(async (db) => {
    const volume = await findVolume(db, caller.projectId, reference);
    const [first, ...others] = await machinesWith(db, volume.id);
    if (first !== undefined) {
      const more = others.length > 0 ? ` and ${others.length} more` : "";
      throw new BerthError("in_use", `volume "${volume.name}" is mounted by machine "${first}"${more}`, {
        hint: `delete the machines that \`berth volume ls\` shows for it first: berth rm ${first}`,
      });
    }
    await db.deleteFrom("volumes").where("id", "=", volume.id).execute();
    await record(db, caller, { kind: "volume.deleted", data: { name: volume.name } });
    return volume;
  });
  await core.store.flush();
  await core.host.volumes.remove(id);
}
