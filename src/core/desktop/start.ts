import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Desktop, DesktopMode, StartDesktop } from "../../contract/api/desktop.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { CHROMIUM, DESKTOP_SCRIPT, type Screen, X_SERVER } from "../../contract/guest/desktop.ts";
import { ConnectionRefusedError } from "../../host/interface/guest.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type Visit, visit } from "../machines/reach.ts";
import { findMachine, type MachineRow, reload } from "../machines/rows.ts";
import { addService, removeService } from "../services/change.ts";
import { logTail } from "../services/logs.ts";
import { callDesktop, SERVICE, settleDesktop } from "./calls.ts";
import { requireControl } from "./lock.ts";
import { argvFor, requireStarted, screenOf } from "./screen.ts";
import { presentDesktop } from "./status.ts";

const DEFAULT_SCREEN: Screen = { mode: "full", width: 1280, height: 800 };
const START_MS = 180_000;
const HOPELESS_RESTARTS = 3;

async function requirePrograms(here: Visit): Promise<void> {
  const { files } = await here.guest();
  const { name, image } = here.machine;
  for (const path of [X_SERVER, CHROMIUM, DESKTOP_SCRIPT]) {
    await files.stat({ path, follow: true }).catch((cause: unknown) => {
      if (!hasCode(cause, "file_not_found")) throw cause;
      if (path === DESKTOP_SCRIPT)
        throw new BerthError("unsupported", `an older server started "${name}"`, { hint: `berth restart ${name}` });
      throw new BerthError("unsupported", `machine "${name}" has no desktop: its image, ${image}, lacks ${path}`, {
        hint: `berth rebuild ${name} --image desktop, or create a machine with that image; \`sudo berth setup --with desktop\` builds it`,
      });
    });
  }
}

/** Waits while it starts, as after a boot. */
async function untilUp(here: Visit, signal: AbortSignal): Promise<void> {
  const deadline = performance.now() + START_MS;
  const guest = await here.guest();
  for (let first: number | undefined; ; await sleep(200, undefined, { signal })) {
    try {
      await callDesktop(guest, { call: "ready" }, { answer: z.null(), timeoutMs: START_MS, signal });
      return;
    } catch (error) {
      if (!(error instanceof ConnectionRefusedError)) throw error;
    }
    if (first === undefined) await requirePrograms(here);
    const { restarts = 0, state } = (await guest.services()).find(({ name }) => name === SERVICE) ?? {};
    first ??= restarts;
    if (!state || (state === "backoff" && restarts - first >= HOPELESS_RESTARTS) || performance.now() > deadline) break;
  }
  const { name } = here.machine;
  const log = (await logTail(guest, SERVICE)).map((line) => `  ${line}`);
  throw new BerthError("guest_error", [`the desktop of "${name}" does not come up; its log ends:`, ...log].join("\n"), {
    hint: `it needs about 1G of memory; Berth keeps trying, until \`berth desktop stop ${name}\``,
  });
}

async function define(core: Core, caller: Caller, here: Visit, screen: Screen, signal: AbortSignal): Promise<void> {
  await requirePrograms(here);
  await addService(
    core,
    caller,
    here.machine.id,
    { name: SERVICE, argv: argvFor(screen), replace: true, wait: 0 },
    signal,
  );
}

/** A visit to a machine whose desktop is up. One that was never started is started in `mode`, if the caller may. */
export async function visitDesktop(
  core: Core,
  caller: Caller,
  machine: MachineRow,
  { mode, signal }: { mode?: DesktopMode; signal: AbortSignal },
): Promise<Visit> {
  if (!mode || caller.scope === "read") await requireStarted(core.db, machine);
  using held = new DisposableStack();
  const here = held.use(await visit(core, caller, await reload(core.db, machine)));
  await core.turns.take(`desktop:${machine.id}`, async () => {
    if (mode && !(await screenOf(core.db, machine.id)))
      await define(core, caller, here, { ...DEFAULT_SCREEN, mode }, signal);
  });
  await untilUp(here, signal);
  held.move();
  return here;
}

export async function startDesktop(
  core: Core,
  caller: Caller,
  reference: string,
  input: StartDesktop,
  signal: AbortSignal,
): Promise<Desktop> {
  const machine = await findMachine(core, caller, reference, "operate");
  using here = await visit(core, caller, machine);
  await core.turns.take(`desktop:${machine.id}`, async () => {
    const present = await screenOf(core.db, machine.id);
    const base = present ?? DEFAULT_SCREEN;
    const { mode = base.mode, width = base.width, height = base.height } = input;
    if (isDeepStrictEqual(present, { mode, width, height })) return;
    await requireControl(core.db, machine);
    if (present) await settleDesktop(core, here.machine);
    await define(core, caller, here, { mode, width, height }, signal);
  });
  await untilUp(here, signal);
  return await presentDesktop(core.db, machine);
}

export async function stopDesktop(core: Core, caller: Caller, reference: string): Promise<void> {
  const machine = await findMachine(core, caller, reference, "operate");
  await requireControl(core.db, machine);
  if (!(await screenOf(core.db, machine.id))) return;
  await settleDesktop(core, machine);
  await removeService(core, caller, machine.id, SERVICE);
}
