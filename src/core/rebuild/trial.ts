// A new disk's first boots. The database does not know of that disk, so whatever happens, the machine still has its old disk.
import { BerthError } from "../../contract/errors.ts";
import { parsePackage } from "../../contract/packages.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { admit } from "../machines/admission.ts";
import { bootSpec } from "../machines/boot-spec.ts";
import { halt } from "../machines/halt.ts";
import { change, type MachineRow, reload } from "../machines/rows.ts";
import { type Installation, installPackages } from "../packages/install.ts";

const NAMED = 5;

function notInstalled({ failures }: Installation): BerthError | undefined {
  const [first] = failures;
  if (!first) return undefined;
  const others = failures.slice(1, NAMED).map((failure) => failure.package.name);
  const more = failures.length > NAMED ? ` and ${failures.length - NAMED} more` : "";
  return new BerthError("conflict", `${first.message}${others.length > 0 ? `; nor ${others.join(", ")}${more}` : ""}`, {
    hint: `${first.hint}. To do without it, add --skip-package ${first.package.name}, or --no-reinstall for all`,
  });
}

type NewDisk = Pick<MachineRow, "diskId" | "imageDigest">;

/**
 * The boot that the machine keeps, if the caller then gives it the disk. Its row names this generation, since its services
 * can already write to the ledger, and is still `stopping`, so a server that finds it running ends it.
 */
export async function startOnNewDisk(
  core: Core,
  machine: MachineRow,
  disk: NewDisk,
  signal: AbortSignal,
): Promise<void> {
  const { generation } = await reload(core.db, machine);
  const row = await change(core.db, machine, { generation: generation + 1 });
  await core.host.machines.start(await bootSpec(core, { ...row, ...disk }), { signal });
}

/** Boots the disk without the machine's services, installs the packages, and shuts it down. Returns the command's id. */
export async function tryOut(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  plan: NewDisk & { packages: string[]; recommends: boolean; signal: AbortSignal },
): Promise<string | null> {
  const { diskId, imageDigest, recommends, signal } = plan;
  // Its generation is one that the row skips, so a server that finds it running ends it and never adopts it.
  const skip = (): Promise<MachineRow> => change(core.db, machine, { generation: machine.generation + 2 });
  const wanted = fromJson(machine.settings).memory;
  const row = await (machine.state === "archived" ? admit(core, { id: machine.id, wanted }, skip) : skip());
  const trial = { ...row, diskId, imageDigest, generation: row.generation - 1 };

  const spec = await bootSpec(core, trial);
  // No secrets: one that is revoked meanwhile could not be taken back, as that waits for the machine's turn.
  await core.host.machines.start(
    { ...spec, services: [], mounts: [], policy: { ...spec.policy, secrets: [] } },
    { signal },
  );
  try {
    const packages = plan.packages.map((name) => parsePackage(`apt:${name}`));
    const done = await installPackages(core, caller, trial, packages, { why: "rebuild", recommends, signal });
    const failure = notInstalled(done);
    if (failure) throw failure;
    await halt(core, row.id, { manner: "clean", reason: "the rebuild is done", signal });
    return done.commandId;
  } finally {
    await halt(core, row.id, { manner: "discard", reason: "the rebuild was given up" });
  }
}
