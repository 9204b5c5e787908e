import type { Service, ServiceDefinition } from "../../contract/api/services.ts";
import type { Page } from "../../contract/api/values.ts";
import { hasCode } from "../../contract/errors.ts";
import { signalName } from "../../contract/signals.ts";
import type { ServiceStatus } from "../../host/interface/guest.ts";
import { within } from "../../lib/waiting.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { bootOf, findMachine, type MachineRow } from "../machines/rows.ts";
import { definitionsOf } from "./definitions.ts";

const ANSWER_MS = 5000;

const STATE_WITHOUT_AN_ANSWER = {
  starting: "starting",
  running: "unknown",
  asleep: "asleep",
  stopping: "stopped",
  archived: "stopped",
  failed: "stopped",
} as const;

export function presentService(
  machine: MachineRow,
  name: string,
  definition: ServiceDefinition,
  status: ServiceStatus | undefined,
): Service {
  const { argv = null, shell = null, cwd = null, env = {}, user = "root", port = null, readyPath = null } = definition;
  const exit = status?.lastExit;
  return {
    name,
    argv,
    shell,
    cwd,
    env,
    user,
    port,
    readyPath,
    state: status?.state ?? STATE_WITHOUT_AN_ANSWER[machine.state],
    pid: status?.pid ?? null,
    restarts: status?.restarts ?? 0,
    lastExit: exit ? { ...exit, signal: exit.signal === null ? null : signalName(exit.signal) } : null,
  };
}

/** What the agent says, if it can. This is no visit: looking neither wakes a machine nor keeps it awake. */
export async function statusesOf(core: Core, machine: MachineRow): Promise<Map<string, ServiceStatus>> {
  if (machine.state !== "running") return new Map();
  try {
    const asked = core.host.machines.guest(bootOf(machine)).then((guest) => guest.services());
    return new Map((await within(asked, ANSWER_MS))?.map((status) => [status.name, status]));
  } catch (error) {
    if (hasCode(error, "unavailable")) return new Map();
    throw error;
  }
}

export async function listServices(core: Core, caller: Caller, reference: string): Promise<Page<Service>> {
  const machine = await findMachine(core, caller, reference, "read");
  const [definitions, statuses] = await Promise.all([definitionsOf(core.db, machine.id), statusesOf(core, machine)]);
  const items = [...definitions].map(([name, each]) => presentService(machine, name, each, statuses.get(name)));
  return { items, nextCursor: null };
}
