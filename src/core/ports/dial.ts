import { addAbortListener } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { ConnectionRefusedError } from "../../host/interface/guest.ts";
import type { Guest } from "../../host/interface/machines.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { visit } from "../machines/reach.ts";
import { type MachineRow, reload } from "../machines/rows.ts";
import { definitionsOf } from "../services/definitions.ts";
import { statusesOf } from "../services/status.ts";

/** For a port that no service has, on a machine that has long been up: enough for a program to restart. */
const SHORT_WAIT_MS = 10_000;
const LONGEST_PAUSE_MS = 250;

export async function isStartingUp(core: Core, machine: MachineRow): Promise<boolean> {
  const started = await core.db
    .selectFrom("events")
    .select("time")
    .where("machineId", "=", machine.id)
    .where("kind", "=", "machine.started")
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  return started !== undefined && Date.now() - started.time < core.settings.previewWait * 1000;
}

function nothingListens(port: number, service: string | undefined): BerthError {
  // Whoever has a link reads this, so it does not name the machine.
  return new BerthError("unavailable", `nothing listens on port ${port} in this machine`, {
    hint: service
      ? `its service has not come up: see \`berth service logs MACHINE ${service}\``
      : `start a program on that port, or have Berth keep one running: berth service add MACHINE NAME --port ${port} -- COMMAND`,
  });
}

/** `signal` covers the dialling alone: the connection may still have bytes to deliver after its client has gone. */
async function dialOnce(guest: Guest, port: number, signal: AbortSignal): Promise<Duplex> {
  signal.throwIfAborted();
  const dialling = new AbortController();
  using _linked = addAbortListener(signal, () => dialling.abort(signal.reason));
  return await guest.dial({ port }, dialling.signal);
}

/** Wakes the machine, and tries the port until something takes the connection or there is no reason left to wait. */
export async function dialPatiently(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  port: number,
  signal: AbortSignal,
): Promise<Duplex> {
  const [service, definition] =
    [...(await definitionsOf(core.db, machine.id))].find(([, it]) => it.port === port) ?? [];
  const patienceMs = Math.min(core.settings.previewWait * 1000, service ? Infinity : SHORT_WAIT_MS);

  /** Its port may be open before it can answer. One that never gets ready is let through in the end, to say why. */
  async function isWarmingUp(row: MachineRow): Promise<boolean> {
    if (service === undefined || definition?.readyPath === undefined) return false;
    return (await statusesOf(core, row)).get(service)?.state !== "ready" && (await isStartingUp(core, row));
  }

  let since: number | undefined;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    using here = await visit(core, caller, await reload(core.db, machine));
    since ??= performance.now();
    try {
      if (!(await isWarmingUp(here.machine))) return await dialOnce(await here.guest(), port, signal);
    } catch (error) {
      const refused = error instanceof ConnectionRefusedError;
      // `unavailable` is a boot that ended under this request, as in a restart.
      if (!refused && !hasCode(error, "unavailable")) throw error;
      if (performance.now() - since > patienceMs && !(await isStartingUp(core, here.machine)))
        throw refused ? nothingListens(port, service) : error;
    }
    await sleep(pause, undefined, { signal });
  }
}
