import { isDeepStrictEqual } from "node:util";
import type { AddService, Service } from "../../contract/api/services.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { SERVICE as DESKTOP_SERVICE } from "../desktop/calls.ts";
import { requireControl } from "../desktop/lock.ts";
import { applyToBoot } from "../machines/boot-spec.ts";
import { visit } from "../machines/reach.ts";
import { findMachine, type MachineRow, operate, reload } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { defineServices, definitionsOf, findDefinition } from "./definitions.ts";
import { untilReady } from "./readiness.ts";
import { presentService, statusesOf } from "./status.ts";

/** The desktop is a service, and nobody takes it from under a person. */
async function requireUnattended(db: Database, machine: MachineRow, name: string): Promise<void> {
  if (name === DESKTOP_SERVICE) await requireControl(db, machine);
}

/** The database comes first: after a crash, the next server tells the machine. */
function redefine(
  core: Core,
  machine: MachineRow,
  edit: (db: Database, row: MachineRow) => Promise<void>,
): Promise<MachineRow> {
  return operate(core, machine, async (row) => {
    await core.db.transaction().execute((db) => edit(db, row));
    await core.store.flush();
    await applyToBoot(core, row);
    return row;
  });
}

export async function addService(
  core: Core,
  caller: Caller,
  reference: string,
  { name, replace, wait, ...definition }: AddService,
  signal: AbortSignal,
): Promise<Service> {
  const found = await findMachine(core, caller, reference, "operate");
  // Woken first: a frozen agent hears of a change late, and would report on the service that this one replaces.
  const awake = found.state === "running" || (found.state === "asleep" && fromJson(found.settings).autoResume);
  using _awake = wait > 0 && awake ? await visit(core, caller, found) : undefined;
  const machine = await redefine(core, found, async (db, row) => {
    const earlier = (await definitionsOf(db, row.id)).get(name);
    if (isDeepStrictEqual(earlier, definition)) return;
    await requireUnattended(db, row, name);
    if (earlier && !replace) {
      throw new BerthError("already_exists", `machine "${row.name}" already has a different service "${name}"`, {
        hint: "choose another name, or take its place with --replace",
        field: "name",
      });
    }
    await defineServices(db, row, { [name]: definition });
    const { env = {}, ...shown } = definition;
    const data = { name, ...shown, env: Object.keys(env) };
    await record(db, caller, { kind: earlier ? "service.replaced" : "service.added", machineId: row.id, data });
  });

  if (wait === 0 || machine.state !== "running") {
    return presentService(machine, name, definition, (await statusesOf(core, machine)).get(name));
  }
  using here = await visit(core, caller, await reload(core.db, machine));
  return await untilReady(core, here, name, { wait, signal });
}

export async function removeService(core: Core, caller: Caller, reference: string, name: string): Promise<void> {
  await redefine(core, await findMachine(core, caller, reference, "operate"), async (db, row) => {
    await findDefinition(db, row, name);
    await requireUnattended(db, row, name);
    await db.deleteFrom("services").where("machineId", "=", row.id).where("name", "=", name).execute();
    await record(db, caller, { kind: "service.removed", machineId: row.id, data: { name } });
  });
}

export async function restartService(
  core: Core,
  caller: Caller,
  reference: string,
  { name, wait }: { name: string; wait: number },
  signal: AbortSignal,
): Promise<Service> {
  const machine = await findMachine(core, caller, reference, "operate");
  await findDefinition(core.db, machine, name);
  await requireUnattended(core.db, machine, name);
  using here = await visit(core, caller, machine);
  // A machine that had to boot has just started it.
  if (here.boot.generation === machine.generation) await (await here.guest()).restartService(name);
  await record(core.db, caller, { kind: "service.restarted", machineId: machine.id, data: { name } });
  return await untilReady(core, here, name, { wait, signal });
}
