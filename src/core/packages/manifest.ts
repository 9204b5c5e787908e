// Applies /root/berth.packages. It happens beside a boot, so neither the boot nor a command ever waits for it.

import { setTimeout as sleep } from "node:timers/promises";
import { MANIFEST_PATH, type PackageReport } from "../../contract/api/packages.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { parseManifest } from "../../contract/packages.ts";
import { MiB } from "../../contract/units.ts";
import type { Guest } from "../../host/interface/machines.ts";
import { toJson } from "../../store/json.ts";
import { type Caller, system } from "../access/caller.ts";
import { untilRecorded } from "../commands/elsewhere.ts";
import { type Core, inBackground } from "../core.ts";
import { reach } from "../machines/reach.ts";
import { bootOf, findMachine, liveMachines, type MachineRow, reload } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { readGuestText } from "./guest-text.ts";
import { installPackages } from "./install.ts";
import { isPending, packageReport } from "./report.ts";

/** They are part of every listing of the machine. */
const MAX_PROBLEMS = 20;
const POLL_MS = 50;
const NOTHING = { commandId: null, problems: [] };

async function save(core: Core, { id, generation }: MachineRow, report: PackageReport): Promise<void> {
  await core.db
    .updateTable("machines")
    .set({ packages: toJson({ ...report, generation }) })
    .where((where) => where.and({ id, generation }))
    .execute();
}

/** One that failed for want of a package would otherwise sit out its back-off. */
async function retryServices(guest: Guest): Promise<void> {
  const failing = (await guest.services()).filter(({ state }) => state === "backoff");
  await Promise.allSettled(failing.map(({ name }) => guest.restartService(name)));
}

async function satisfy(core: Core, by: Caller, machine: MachineRow): Promise<PackageReport> {
  const guest = () => core.host.machines.guest(bootOf(machine));
  const text = await readGuestText(MANIFEST_PATH, async (path) => (await guest()).files.read({ path }), MiB);
  if (text === undefined) return { state: "none", ...NOTHING };
  if (text.includes("\0"))
    throw new BerthError("invalid_argument", `${MANIFEST_PATH} is not UTF-8 text`, { hint: "save it as UTF-8" });

  const { packages, mistakes } = parseManifest(text);
  const { commandId, failures } = await installPackages(core, by, machine, packages, {
    why: `apply ${MANIFEST_PATH}`,
    onStart: (id) => save(core, machine, { state: "installing", commandId: id, problems: [] }),
  });
  // The boot may have ended meanwhile.
  if (commandId) await Promise.allSettled([guest().then(retryServices)]);
  const problems = [...mistakes, ...failures.map((failure) => ({ ...failure, line: failure.package.line }))]
    .sort((a, b) => a.line - b.line)
    .slice(0, MAX_PROBLEMS)
    .map(({ line, message, hint }) => ({ line, message, hint }));
  return { state: problems.length > 0 ? "failed" : "satisfied", commandId, problems };
}

async function apply(core: Core, by: Caller, machine: MachineRow): Promise<void> {
  // The last server may have left an install running.
  const { commandId } = packageReport(machine);
  if (commandId) await untilRecorded(core, commandId);

  const report = await satisfy(core, by, machine).catch(async (error: unknown): Promise<PackageReport | undefined> => {
    if (hasCode(error, "unavailable")) {
      // If it is being stopped, the next boot begins afresh.
      await core.operations.runLast(machine.id, async () => undefined);
      if ((await core.host.machines.status(machine.id))?.generation !== machine.generation) return undefined;
      const hint = `berth packages ${machine.name} --apply`;
      return {
        state: "failed",
        commandId: null,
        problems: [{ line: null, message: "the machine's agent stopped", hint }],
      };
    }
    if (!(error instanceof BerthError)) core.log.error({ err: error, machine: machine.id }, "cannot apply a manifest");
    const { message, hint } =
      error instanceof BerthError ? error : { message: "Berth failed", hint: "the server's log has the cause" };
    return { state: "failed", commandId: null, problems: [{ line: null, message, hint }] };
  });
  if (!report) return;
  await save(core, machine, report);
  if (report.state !== "failed" && report.commandId === null) return;
  const kind = report.state === "failed" ? "packages.failed" : "packages.installed";
  const summary = `${MANIFEST_PATH}: ${report.problems[0]?.message ?? "installed what was missing"}`;
  await record(core.db, by, { kind, machineId: machine.id, taskId: machine.taskId, data: report, summary });
}

function begin(core: Core, by: Caller, machine: MachineRow): void {
  const work = core.turns.take(`packages:${machine.id}/${machine.generation}`, () => apply(core, by, machine));
  inBackground(core, "apply a manifest", work);
}

/** For a machine that has just started. */
export function applyManifest(core: Core, machine: MachineRow): void {
  // A build's step would be saved with an install half done.
  if (machine.stepKey === null) begin(core, system(machine.projectId), machine);
}

/** Finishes what a server that is gone had begun in a boot that still runs. */
export async function resumeManifest(core: Core, row: MachineRow): Promise<void> {
  if (!isPending(packageReport(row)) || (await core.turns.taken(`packages:${row.id}/${row.generation}`))) return;
  // Its server may have finished just before that look.
  const now = await liveMachines(core.db).where("id", "=", row.id).executeTakeFirst();
  if (now && isPending(packageReport(now))) applyManifest(core, now);
}

export async function resumeManifests(core: Core): Promise<void> {
  for (const row of await liveMachines(core.db).where("state", "in", ["running", "asleep"]).execute()) {
    await resumeManifest(core, row);
  }
}

export async function applyPackages(core: Core, caller: Caller, reference: string): Promise<PackageReport> {
  using here = await reach(core, caller, reference);
  const report: PackageReport = { state: "checking", ...NOTHING };
  // After one that is under way, which may have read the file before it was changed.
  await core.turns.take(`packages:${here.machine.id}/${here.machine.generation}`, async () => {
    await save(core, here.machine, report);
    begin(core, caller, here.machine);
  });
  return report;
}

/** `wait` is in seconds. Only a machine that is awake is waited for. */
export async function getPackages(
  core: Core,
  caller: Caller,
  reference: string,
  { wait = 0, signal }: { wait?: number | undefined; signal: AbortSignal },
): Promise<PackageReport> {
  const deadline = performance.now() + wait * 1000;
  let row = await findMachine(core, caller, reference, "read");
  while (isPending(packageReport(row)) && row.desired === "running" && performance.now() < deadline) {
    await sleep(POLL_MS, undefined, { signal });
    row = await reload(core.db, row);
  }
  return packageReport(row);
}
