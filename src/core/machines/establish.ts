// Brings a new machine into being, for create, fork and import alike.

import type { Isolation, MachineSettings } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { CommitInDoubt } from "../../store/in-doubt.ts";
import { toJson } from "../../store/json.ts";
import { type Database, isUniqueViolation } from "../../store/store.ts";
import type { StoredMount } from "../../store/tables/volumes.ts";
import type { Caller } from "../access/caller.ts";
import { copyKeys } from "../commands/keys.ts";
import { type Core, holdUnrecorded, inBackground } from "../core.ts";
import { inheritEffects } from "../effects/speculation.ts";
import { holdImage } from "../exports/images.ts";
import { placeNew } from "../hosts/place.ts";
import { newId } from "../ids.ts";
import { needSnapshot } from "../objects/fetch.ts";
import { inheritServices } from "../services/definitions.ts";
import { markUsed } from "../snapshots/rows.ts";
import { insertTask } from "../tasks/rows.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { checkQuota } from "../usage/quota-checks.ts";
import { saveMounts } from "../volumes/mounts.ts";
import { admit } from "./admission.ts";
import { converge } from "./converge.ts";
import { destroy } from "./delete.ts";
import type { Offer } from "./ready.ts";
import { liveMachines, lookUpMachine, type MachineRow, operate } from "./rows.ts";
import { archiveClock } from "./settings.ts";
import { SPARE_GENERATION, type Spare, type SpareKind } from "./spares.ts";

export interface Blueprint {
  id: string;
  /** It may be a machine that was kept ready, which has an id of its own. */
  anyId?: boolean;
  name: string;
  image: string;
  imageDigest: string;
  isolation: Isolation;
  settings: MachineSettings;
  labels: Record<string, string>;
  expiresAt: number | null;
  ephemeral?: boolean | undefined;
  /** Its disk starts as a copy of this. */
  snapshotId?: string | undefined;
  forkedFrom?: string;
  speculative?: boolean | undefined;
  mounts?: StoredMount[];
  /** The task that it continues. Without one, it starts afresh. */
  taskId?: string | undefined;
  /** Its disk, if that is already made and filled. */
  diskId?: string;
  /** It is not started. */
  archived?: boolean;
  /** Adds its rows in other tables, in the transaction that adds its own. */
  furnish?(db: Database, row: MachineRow): Promise<void>;
}

export function nameTaken(name: string): BerthError {
  return new BerthError("already_exists", `there is already a machine "${name}"`, {
    hint: `choose another name, or use that machine; \`berth create ${name} --if-missing\` does either`,
    field: "name",
  });
}

function insert(
  core: Core,
  caller: Caller,
  plan: Blueprint,
  place: { diskId: string; host?: string | undefined; generation?: number; requestedId?: string },
): Promise<MachineRow> {
  const { id, name, image, imageDigest, isolation, expiresAt, snapshotId = null, forkedFrom = null } = plan;
  return core.db.transaction().execute(async (db) => {
    let row = await db
      .insertInto("machines")
      .values({
        id,
        name,
        projectId: caller.projectId,
        state: plan.archived ? "archived" : "starting",
        desired: plan.archived ? "archived" : "running",
        generation: 0,
        ...place,
        image,
        imageDigest,
        isolation,
        settings: toJson(plan.settings),
        labels: toJson(plan.labels),
        ephemeral: plan.ephemeral ? 1 : 0,
        snapshotId,
        originId: snapshotId,
        savedState: db.selectFrom("snapshots").select("savedState").where("id", "=", snapshotId),
        forkedFrom,
        taskId: plan.taskId ?? (await insertTask(db, caller.projectId)),
        createdAt: Date.now(),
        expiresAt,
        ...archiveClock(plan.archived ? Date.now() : null, plan.settings),
      })
      .returningAll()
      .executeTakeFirstOrThrow();
    await checkQuota(db, row, { isNew: true, starts: !plan.archived });
    if (snapshotId) {
      await markUsed(db, snapshotId);
      await copyKeys(db, { from: snapshotId, to: id });
      row = await inheritEffects(db, row, { snapshotId, speculative: plan.speculative === true });
      await inheritServices(db, { snapshotId, machineId: id });
    }
    await plan.furnish?.(db, row);
    await record(db, caller, { kind: "machine.created", machineId: id, data: { name, image, snapshotId, forkedFrom } });
    return saveMounts(db, caller, row, plan.mounts);
  });
}

/** The disk comes first: a crash in between leaves a disk with no row, which is swept, and never the reverse. */
async function makeDiskAndRow(core: Core, caller: Caller, plan: Blueprint): Promise<MachineRow> {
  if (await lookUpMachine(core.db, caller.projectId, plan.name)) throw nameTaken(plan.name);
  if (plan.snapshotId) await needSnapshot(core, plan.snapshotId);
  const diskId = plan.diskId ?? newId("disk");
  using _unrecorded = await holdUnrecorded(core, diskId);
  await using _image = await holdImage(core, plan.imageDigest);
  using room = await placeNew(core, { ...plan, starts: !plan.archived }, { hasDisk: plan.diskId !== undefined });
  try {
    if (!plan.diskId)
      await core.host.storage.createDisk({ machineId: plan.id, diskId }, { fromSnapshot: plan.snapshotId });
    const claim = (): Promise<MachineRow> => insert(core, caller, plan, { diskId, host: room?.host });
    return await (plan.archived ? claim() : admit(core, { id: plan.id, wanted: plan.settings.memory }, claim));
  } catch (error) {
    if (error instanceof CommitInDoubt) throw error;
    await core.host.storage.removeDisk(diskId);
    await core.host.storage.forgetMachine(plan.id);
    // A snapshot that was deleted meanwhile is the real cause.
    if (plan.snapshotId) await markUsed(core.db, plan.snapshotId);
    throw isUniqueViolation(error) ? nameTaken(plan.name) : error;
  }
}

/** The disk and the boot are there already, and stay for the next request if this one is refused. */
async function claimSpare(
  core: Core,
  caller: Caller,
  plan: Blueprint,
  offer: Offer,
  spare: Spare,
): Promise<MachineRow> {
  const { machineId: id, diskId } = spare;
  const place = { diskId, generation: SPARE_GENERATION, requestedId: plan.id };
  try {
    const row = await admit(core, { id, wanted: plan.settings.memory }, () =>
      insert(core, caller, { ...plan, id }, place),
    );
    offer.use();
    inBackground(core, "release a ready machine", spare.release());
    return row;
  } catch (error) {
    // It keeps its mark, so the next start removes it if it turns out to have no row.
    if (error instanceof CommitInDoubt) offer.use();
    throw isUniqueViolation(error) ? nameTaken(plan.name) : error;
  }
}

function spareKindFor(plan: Blueprint): SpareKind | undefined {
  const isPlain = plan.isolation === "container" && !plan.snapshotId && !plan.mounts?.length;
  return plan.anyId && isPlain ? { imageDigest: plan.imageDigest, memory: plan.settings.memory } : undefined;
}

/** The machine that an earlier try made, of the request that `id` stands for. */
export function madeEarlier(core: Core, id: string): Promise<MachineRow | undefined> {
  return liveMachines(core.db)
    .where((where) => where.or([where("id", "=", id), where("requestedId", "=", id)]))
    .executeTakeFirst();
}

/** Either the machine is ready, or nothing is left of it. */
export async function establish(core: Core, caller: Caller, plan: Blueprint): Promise<MachineRow> {
  const earlier = await madeEarlier(core, plan.id);
  const kind = earlier ? undefined : spareKindFor(plan);
  using offer = kind && core.ready?.offer(kind);
  const spare = offer?.spare;
  const made =
    earlier ?? (await (spare ? claimSpare(core, caller, plan, offer, spare) : makeDiskAndRow(core, caller, plan)));
  try {
    if (plan.archived) await readMeter(core, made.id).then(() => core.store.flush());
    return await operate(core, made, (row, signal) => converge(core, row, { by: caller, signal }));
  } catch (error) {
    if (!earlier) await destroy(core, caller, made, "it did not start");
    throw error;
  }
}
