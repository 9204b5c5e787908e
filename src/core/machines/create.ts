import type { CreateMachine, Machine, MachineSettings } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { requireCapability } from "../../contract/tiers.ts";
import type { HostCapacity } from "../../host/interface/host.ts";
import { fromJson } from "../../store/json.ts";
import { type Caller, idFor, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { originOf } from "../environments/origin.ts";
import { planNetwork, saveNetwork } from "../network/plan.ts";
import { checkBackups } from "../objects/rows.ts";
import { defineServices } from "../services/definitions.ts";
import { findSnapshot } from "../snapshots/rows.ts";
import { continuing, joinTask } from "../tasks/continuing.ts";
import { checkMountable, planMounts } from "../volumes/mounts.ts";
import { checkDiskRoom } from "./admission.ts";
import { type Blueprint, establish, madeEarlier } from "./establish.ts";
import { makeUpName } from "./names.ts";
import { DISK_TO_CREATE } from "./room.ts";
import { lookUpMachine, presentMachine } from "./rows.ts";
import { checkSize, checkTier, defaultSettings, expiryOf, withChanges } from "./settings.ts";

type Basis = Pick<Blueprint, "image" | "imageDigest" | "isolation" | "snapshotId"> & { settings: MachineSettings };

export async function basisOf(
  core: Core,
  caller: Caller,
  input: CreateMachine,
  capacity: HostCapacity,
): Promise<Basis> {
  const defaults = defaultSettings(capacity);
  if (input.from !== undefined) {
    if (input.image !== undefined) {
      throw new BerthError("invalid_argument", "image cannot be given with from: a snapshot stands on its own image", {
        hint: "leave one of them out",
        field: "image",
      });
    }
    const { id, image, imageDigest, isolation, settings } = await findSnapshot(core, caller, input.from);
    const { cpus, memory, disk, pids, env } = fromJson(settings);
    return { snapshotId: id, image, imageDigest, isolation, settings: { ...defaults, cpus, memory, disk, pids, env } };
  }
  const wanted = input.image ?? core.host.images.defaultName;
  const image = await core.host.images.find(wanted);
  if (image) return { image: image.name, imageDigest: image.digest, isolation: "container", settings: defaults };
  throw new BerthError("not_found", `there is no image ${JSON.stringify(wanted)}`, {
    hint: "berth image ls",
    field: "image",
  });
}

export async function freeName(core: Core, projectId: string): Promise<string> {
  for (;;) {
    const name = makeUpName();
    if (!(await lookUpMachine(core.db, projectId, name))) return name;
  }
}

export async function createMachine(
  core: Core,
  caller: Caller,
  request: CreateMachine,
  also?: Blueprint["furnish"],
): Promise<Machine & { created: boolean }> {
  requireScope(caller, "operate");
  checkBackups(core, request);
  if (request.ifMissing && request.name === undefined) {
    throw new BerthError("invalid_argument", "ifMissing needs a name to look for", {
      hint: "give a name",
      field: "name",
    });
  }
  const id = idFor(caller, "machine");
  const name = request.name ?? (await freeName(core, caller.projectId));

  // Of several racing for one name, the first makes the machine and the others find it ready.
  return core.turns.take(`name:${caller.projectId}/${name}`, async () => {
    const existing = request.ifMissing ? await lookUpMachine(core.db, caller.projectId, name) : undefined;
    if (existing && existing.id !== id && existing.requestedId !== id)
      return { ...presentMachine(existing), created: false };

    const capacity = await core.host.capacity();
    await using origin = await originOf(core, caller, request, capacity);
    const input = { ...origin.input, ...(await continuing(core, caller, request)) };
    const basis = await basisOf(core, caller, input, capacity);
    const isolation = input.isolation ?? basis.isolation;
    if (isolation !== basis.isolation)
      requireCapability(basis.isolation, "portable", { doing: "hand a snapshot to another tier", field: "isolation" });
    const settings = withChanges(basis.settings, input);
    checkMountable(isolation, input.mounts);
    checkTier(isolation, capacity);
    checkSize(settings, capacity);
    if (capacity.diskRoom < DISK_TO_CREATE && !(await madeEarlier(core, id))) checkDiskRoom(capacity);
    const network = await planNetwork(core, caller, { id, name, env: settings.env }, input);
    const mounts = await planMounts(core, caller, input.mounts);
    const row = await establish(core, caller, {
      ...(await origin.prepare({ ...basis, isolation })),
      id,
      name,
      isolation,
      settings,
      mounts,
      labels: input.labels ?? {},
      expiresAt: expiryOf(input.ttl ?? null),
      ephemeral: input.ephemeral,
      taskId: input.task,
      anyId: true,
      async furnish(db, made) {
        await origin.furnish(db, made);
        await also?.(db, made);
        if (input.task) await joinTask(db, caller, made);
        await defineServices(db, made, input.services);
        await saveNetwork(db, caller, made.id, network);
      },
    });
    return { ...presentMachine(row), created: true };
  });
}
