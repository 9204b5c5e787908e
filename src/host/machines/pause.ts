// Saving a running guest, and letting it go on.
import { BerthError } from "../../contract/errors.ts";
import { isErrno, messageOf } from "../../lib/system-errors.ts";
import { detach } from "../linux/mounts.ts";
import { flush } from "../storage/btrfs.ts";
import type { Boot } from "./boot.ts";
import { bootPaths, writeBootRecord } from "./boot-record.ts";
import { savedStateOn } from "./saved-state.ts";
import type { Site } from "./site.ts";

function explain(cause: unknown): never {
  if (cause instanceof BerthError) throw cause;
  if (isErrno(cause, "EDQUOT", "ENOSPC")) {
    throw new BerthError("disk_full", "there is no room on the machine's disk for its memory", {
      hint: "saved memory counts against `disk`: raise that with `berth update`, or delete files or live snapshots",
      cause,
    });
  }
  throw new BerthError("conflict", `the machine's memory could not be saved: ${messageOf(cause).slice(0, 500)}`, {
    hint: "it is still running; try again, or leave out --live to keep the disk alone",
    cause,
  });
}

export async function save(site: Site, boot: Boot, id: string): Promise<void> {
  const { record, instance } = boot;
  const { isolation, runtime, tools } = record;
  if (!instance.live) throw new Error(`the ${isolation} tier has no live state`);
  // Noted first, so that the next server knows to let it go on.
  record.paused = true;
  await writeBootRecord(site.home, record);
  const state = savedStateOn(boot.disk);
  try {
    await state.begin({ version: 1, id, isolation, runtime, tools });
    await boot.thaw();
    await instance.live.pause();
    await instance.live.save(state.runtime);
  } catch (error) {
    explain(error);
  }
}

export async function seal(site: Site, boot: Boot, commandIds: string[]): Promise<void> {
  await savedStateOn(boot.disk).addLogs(site.home.commandLogs, commandIds).catch(explain);
  await flush(boot.disk);
}

export async function carryOn(site: Site, boot: Boot): Promise<void> {
  const { record, instance } = boot;
  if (!record.paused) return;
  try {
    // First, so that the guest does not find its disk full of it.
    await savedStateOn(boot.disk).remove();
  } finally {
    await boot.thaw();
    await instance.live?.unpause();
  }
  record.paused = false;
  await writeBootRecord(site.home, record);
  // This also wakes an agent whose runtime set aside what was on its way to it.
  boot.greet().catch((err: unknown) => site.log.warn({ err, machine: record.machineId }, "cannot configure the agent"));
  if (boot.asleep) await boot.freeze();
  else await instance.woke?.(await boot.agent.connection());
}

/** The agent of a boot that was started from saved state has been greeted. */
export async function finishResuming(site: Site, boot: Boot): Promise<void> {
  const { record } = boot;
  // A server that died during the launch left this mounted.
  await detach(bootPaths(site.home, record.machineId).stage);
  await savedStateOn(boot.disk).remove();
  record.resuming = undefined;
}
