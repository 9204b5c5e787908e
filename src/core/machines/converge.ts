// The reconciler's one step: bring a machine from what the host has to what the database wants.
// It can be cut off anywhere and run again. The caller holds the machine's turn.

import { hasCode } from "../../contract/errors.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { allEnded } from "../../lib/waiting.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { settleDesktop } from "../desktop/calls.ts";
import { noteResumed, resumptionOf } from "../live/resume.ts";
import { needDisk } from "../objects/fetch.ts";
import { observeBoot } from "../timeline/observe.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { checkQuota } from "../usage/quota-checks.ts";
import { noteMounted } from "../volumes/mounts.ts";
import { admit } from "./admission.ts";
import { bootSpec } from "./boot-spec.ts";
import { halt } from "./halt.ts";
import { bootOf, change, type MachineRow } from "./rows.ts";
import { archiveClock } from "./settings.ts";
import { SPARE_GENERATION } from "./spares.ts";

/** The command that a machine was started or woken for goes first. */
const METER_AFTER_MS = 50;

export interface Errand {
  by: Caller;
  signal?: AbortSignal;
  /** Told to the commands that a stop interrupts. */
  stopReason?: string;
  /** A start drops saved memory, and boots. */
  cold?: boolean;
  /** It was stopped only to be moved, and a quota that has been lowered takes nothing away. */
  withinQuota?: boolean;
}

async function start(core: Core, machine: MachineRow, { by, signal, cold, withinQuota }: Errand): Promise<MachineRow> {
  await needDisk(core, machine, signal);
  const claim = (): Promise<MachineRow> =>
    change(core.db, machine, {
      state: "starting",
      desired: "running",
      generation: machine.generation + 1,
      archivedAt: null,
      deleteAt: null,
      ...(cold && { savedState: null, knowledge: null }),
    });
  // A machine that is already counted keeps its place.
  const parked = machine.state === "archived" || machine.state === "failed";
  const row = await (parked
    ? admit(core, { id: machine.id, wanted: fromJson(machine.settings).memory }, () =>
        checkQuota(core.db, machine, { starts: !withinQuota }).then(claim),
      )
    : claim());
  try {
    await observeBoot(core, row);
    await core.host.machines.start(await bootSpec(core, row), { resume: resumptionOf(row), signal });
  } catch (error) {
    await change(core.db, row, { state: "failed", reason: messageOf(error) });
    await record(core.db, by, { kind: "machine.failed", machineId: row.id, data: { reason: messageOf(error) } });
    throw error;
  }
  core.activity.touch(row.id);
  if (cold) core.commands.nudge(row.id);
  const boot = await core.host.machines.status(row.id);
  const noted = boot?.accelerator ? await change(core.db, row, { accelerator: boot.accelerator }) : row;
  return boot && row.savedState ? noteResumed(core, by, noted, boot) : noted;
}

export async function converge(core: Core, machine: MachineRow, errand: Errand): Promise<MachineRow> {
  let row = machine;
  let boot = await core.host.machines.status(row.id);
  const leaving = row.desired !== "running" || row.state === "stopping";
  if (leaving && boot && !boot.asleep && !boot.paused) await settleDesktop(core, row);

  if (row.desired === "archived" || row.state === "stopping" || (boot && boot.generation !== row.generation)) {
    const reason = errand.stopReason ?? `the machine was ${row.desired === "archived" ? "archived" : "restarted"}`;
    if (boot && row.state !== "stopping") row = await change(core.db, row, { state: "stopping" });
    // Whatever it did from here on would not be in its saved memory.
    const manner = row.savedState && boot?.paused ? "discard" : "clean";
    await halt(core, row.id, { manner, reason, signal: errand.signal });
    boot = undefined;
  }

  if (row.desired === "archived") return arrive(core, row, errand, "archived");
  // Memory does not outlast the host, so a machine that was asleep comes back running.
  if (!boot) return arrive(core, await start(core, row, errand), errand, "running");

  // It was kept ready, and may not have been told yet whose it is.
  const isClaim = row.state === "starting" && row.requestedId !== null && row.generation === SPARE_GENERATION;
  if (isClaim) {
    await observeBoot(core, row);
    // The row is made durable meanwhile. After a power cut it is started like any other.
    await allEnded([core.store.flush(), bootSpec(core, row).then((spec) => core.host.machines.apply(spec))]);
    core.activity.touch(row.id);
  }
  // An earlier server died in the middle of a live snapshot, or of a start from one.
  if (boot.paused) await core.host.machines.carryOn(bootOf(row));
  row = await noteResumed(core, errand.by, row, boot);

  const asleep = row.desired === "asleep";
  try {
    if (boot.asleep !== asleep) await core.host.machines[asleep ? "sleep" : "wake"](bootOf(row));
  } catch (error) {
    if (hasCode(error, "deadline_exceeded")) await change(core.db, row, { desired: "running" });
    throw error;
  }
  return arrive(core, row, errand, asleep ? "asleep" : "running", { isDurable: isClaim });
}

async function arrive(
  core: Core,
  row: MachineRow,
  { by }: Errand,
  state: "running" | "asleep" | "archived",
  { isDurable = false } = {},
): Promise<MachineRow> {
  if (row.state === state) return row;
  if (state === "running" && row.state !== "asleep") await noteMounted(core.db, row);
  const arrived = await change(core.db, row, {
    state,
    ...archiveClock(state === "archived" ? Date.now() : null, fromJson(row.settings)),
  });
  const verb = { running: row.state === "asleep" ? "woke" : "started", asleep: "slept", archived: "archived" }[state];
  await record(core.db, by, {
    kind: `machine.${verb}`,
    machineId: row.id,
    data: { generation: row.generation, reason: row.reason },
  });
  if (state === "running" && row.state === "starting") for (const tell of core.afterBoot) tell(arrived);
  if (state === "running") setTimeout(() => void readMeter(core, row.id), METER_AFTER_MS).unref();
  else await readMeter(core, row.id);
  // Sleep does not outlast a power cut, so it need not be durable.
  if (state !== "asleep" && row.state !== "asleep" && !isDurable) await core.store.flush();
  return arrived;
}
