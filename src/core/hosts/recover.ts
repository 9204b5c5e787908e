// Brings a lost host's machine back on another, from its last upload. To the machine and the ledger, that is a rollback.
import type { RecoveryResult } from "../../contract/api/hosts.ts";
import { BerthError } from "../../contract/errors.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Remains } from "../../store/tables/hosts.ts";
import { type Caller, idFor } from "../access/caller.ts";
import { copyKeys } from "../commands/keys.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { converge, type Errand } from "../machines/converge.ts";
import { change, findMachine, type MachineRow, operate, presentMachine, reload } from "../machines/rows.ts";
import { type LastUpload, lastUpload } from "../objects/backups.ts";
import { timeOf } from "../pages.ts";
import { swapDisk } from "../snapshots/rollback.ts";
import { record } from "../timeline/record.ts";
import { volumesOfMachine } from "../volumes/rows.ts";
import type { FleetCore } from "./fleet.ts";
import { holding, onHost, removeFrom } from "./holdings.ts";
import { requireFleet } from "./inspect.ts";
import { claimRoom, needOf } from "./place.ts";
import { relocate } from "./relocate.ts";
import { supplySnapshot } from "./supply.ts";
import { rescueId } from "./sweep.ts";
import { isLost, noteStay, requireSite, siteNamed } from "./where.ts";

function notLost(machine: MachineRow): BerthError {
  return new BerthError("conflict", `the host of machine "${machine.name}", "${machine.host}", is not lost`, {
    hint: "its machines keep their present disks; one that does not answer is lost once its lease has lapsed, as `berth hosts` shows",
  });
}

/** In the transaction that gives the machine its new disk. A host that returns cannot get a lease in between. */
async function takeOver(db: Database, by: Caller, row: MachineRow, to: string, { asOf }: LastUpload): Promise<void> {
  const from = await requireSite(db, { machineId: row.id });
  if (!isLost(from)) throw notLost(row);
  const {
    id: machineId,
    diskId,
    generation,
    snapshotId: parentId,
    image,
    imageDigest,
    settings,
  } = await reload(db, row);
  const createdAt = from.lostAt ?? Date.now();
  const remains = toJson<Remains>({ machineId, generation, parentId, image, imageDigest, settings, createdAt });
  const { numUpdatedRows } = await holding(db, diskId, from.name).set({ fate: "rescue", remains }).executeTakeFirst();
  if (numUpdatedRows > 0n) await copyKeys(db, { from: machineId, to: rescueId(diskId, from.name) });
  await noteStay(db, row, to);
  const reason = `its host "${from.name}" was lost, and it came back as it was at ${timeOf(asOf)}`;
  const state = row.desired === "archived" ? "archived" : "starting";
  await change(db, row, { state, reason, ...(state === "starting" && { desired: "running" }) });
  const data = { from: from.name, to, uploadedAt: timeOf(asOf) };
  await record(db, by, { kind: "machine.takenOver", machineId, data, summary: reason });
}

/** The caller holds the machine's turn. */
export async function recover(
  core: FleetCore,
  row: MachineRow,
  errand: Errand,
): Promise<{ row: MachineRow; asOf: number }> {
  const { by, signal } = errand;
  if (!isLost(await requireSite(core.db, { machineId: row.id }))) throw notLost(row);
  const [volume] = await volumesOfMachine(core.db, row.id);
  if (volume) {
    const why = `mounts volume "${volume.name}", which only host "${row.host}" has`;
    throw new BerthError("conflict", `machine "${row.name}" ${why}`, {
      hint: `wait for that host, or \`berth create --from\` an uploaded one of \`berth snapshots ${row.name}\`, without the volume`,
    });
  }
  const upload = await lastUpload(core.db, row);
  if (!upload) {
    throw new BerthError("conflict", `machine "${row.name}" was never uploaded, so only host "${row.host}" has it`, {
      hint: "wait for that host, or delete the machine; --backup-every uploads a machine as it runs",
    });
  }
  const { snapshot, asOf } = upload;
  const need = { ...needOf(row, row.desired !== "archived"), imageDigest: snapshot.imageDigest };
  using room = await claimRoom(core, { ...need, snapshotId: snapshot.id });
  if (upload.current) return { row: await relocate(core, row, room.host, by, signal), asOf };

  const site = await siteNamed(core.db, room.host);
  const diskId = idFor(by, "disk");
  using _incoming = await holdUnrecorded(core, diskId);
  await supplySnapshot(core, snapshot.id, site);
  try {
    await removeFrom(core, site, diskId);
    await onHost(core, site).storage.createDisk({ machineId: row.id, diskId }, { fromSnapshot: snapshot.id });
    await core.commands.settled(row.id);
    await swapDisk(core, by, row, diskId, snapshot, undefined, (db) => takeOver(db, by, row, room.host, upload));
  } catch (error) {
    const now = await core.db.selectFrom("machines").select("diskId").where("id", "=", row.id).executeTakeFirst();
    if (now?.diskId !== diskId) await removeFrom(core, site, diskId);
    throw error;
  }
  return { row: await converge(core, await reload(core.db, row), errand), asOf };
}

export async function recoverMachine(core: Core, caller: Caller, reference: string): Promise<RecoveryResult> {
  const machine = await findMachine(core, caller, reference, "operate");
  requireFleet(core, "bring a machine back on another");
  return operate(core, machine, async (before, signal) => {
    const errand = { by: caller, signal };
    // A retry, after the first try had got as far as the new disk.
    const done = before.diskId === idFor(caller, "disk") && (await lastUpload(core.db, before));
    const { row, asOf } = done
      ? { ...done, row: await converge(core, before, errand) }
      : await recover(core, before, errand);
    return { machine: presentMachine(row), uploadedAt: timeOf(asOf) };
  });
}
