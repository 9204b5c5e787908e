import type { Rebuild, RebuildReport } from "../../contract/api/rebuild.ts";
import { BerthError } from "../../contract/errors.ts";
import type { HostImage } from "../../host/interface/host.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { timeOf } from "../pages.ts";
import { serviceSpecs } from "../services/definitions.ts";
import { handInstalled } from "./hand-installed.ts";
import { tryOut } from "./trial.ts";

export interface Plan {
  input: Rebuild;
  image: HostImage;
  diskId: string;
  signal: AbortSignal;
}

/** Which keyed work lay in the kept paths cannot be known, and what was built there may not fit the new image. */
export async function keysToForget(core: Core, machine: MachineRow, keepKeys: string[]): Promise<string[]> {
  const rows = await core.db.selectFrom("commandKeys").select("key").where("holderId", "=", machine.id).execute();
  const keys = new Set(rows.map((row) => row.key));
  const unknown = keepKeys.find((key) => !keys.has(key));
  if (unknown === undefined) return [...keys.difference(new Set(keepKeys))].sort();
  throw new BerthError("not_found", `no command has run in "${machine.name}" under key ${JSON.stringify(unknown)}`, {
    hint: `\`berth rebuild ${machine.name} --dry-run\` lists the keys`,
    field: "keepKeys",
  });
}

/** Makes the disk that the machine will have, from a snapshot of it. Whatever happens, the caller removes or uses it. */
export async function makeNewDisk(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  snapshotId: string,
  { input, image, diskId, signal }: Plan,
): Promise<RebuildReport> {
  const from = { imageDigest: machine.imageDigest, snapshotId };
  const to = { imageDigest: image.digest, diskId };
  const [kept, { names, recommends }] = await Promise.all([
    core.host.rebuild.findKept(from, input.keep, signal),
    handInstalled(core, from, signal),
  ]);
  const packages = input.reinstall ? names.filter((name) => !input.skipPackages.includes(name)) : [];
  const users = (await serviceSpecs(core.db, machine)).map((service) => service.user);

  await core.host.storage.createDisk({ machineId: machine.id, diskId }, { fromSnapshot: snapshotId });
  const accounts = await core.host.rebuild.carryOver({ from, to, kept }, { users }, signal);
  const commandId = input.dryRun ? null : await tryOut(core, caller, machine, { ...to, packages, recommends, signal });
  return {
    from: { name: machine.image, digest: machine.imageDigest },
    to: { name: image.name, digest: image.digest },
    undo: input.dryRun ? null : snapshotId,
    kept,
    accounts,
    packages: { reinstalled: packages, skipped: names.filter((name) => !packages.includes(name)), commandId },
    ...(await core.host.rebuild.leftBehind({ from, to, kept }, signal)),
    forgottenKeys: await keysToForget(core, machine, input.keepKeys),
    createdAt: timeOf(Date.now()),
  };
}
