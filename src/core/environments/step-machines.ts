// Each step has a machine of its own, started from the step before and shut down cleanly after it. So a step finds the
// same things whether the earlier ones ran or were cached: their files, and none of their processes.
import type { EnvironmentSettings } from "../../contract/api/recipes.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import { type Caller, system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { checkDiskRoom } from "../machines/admission.ts";
import { destroy } from "../machines/delete.ts";
import { establish } from "../machines/establish.ts";
import { moveTo } from "../machines/lifecycle.ts";
import { change, liveMachines, type MachineRow, operate } from "../machines/rows.ts";
import { defaultSettings, withChanges } from "../machines/settings.ts";
import { planNetwork, saveNetwork } from "../network/plan.ts";
import { defineServices } from "../services/definitions.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { type CachedStep, useCached } from "./cache.ts";

/** Held while a step's machine is looked for, made, saved or removed. */
export function inStepTurn<T>(core: Core, key: string, work: () => Promise<T>): Promise<T> {
  return core.turns.take(`step:${key}`, work);
}

/** A machine that builds share is given a `name` that each of them can work out. */
export async function makeStepMachine(
  core: Core,
  caller: Caller,
  { key, base, terms }: Workplace,
  options: { name?: string; labels?: Record<string, string>; archived?: boolean } & Pick<
    EnvironmentSettings,
    "env" | "services"
  > = {},
): Promise<MachineRow> {
  const id = newId("machine");
  const { name = `build-${id}`, labels = {}, archived, env = {}, services } = options;
  const capacity = await core.host.capacity();
  checkDiskRoom(capacity);
  const { cpus, memory, disk, pids } = terms;
  const network = await planNetwork(core, caller, { id, name, env }, terms);
  return establish(core, caller, {
    ...base,
    id,
    name,
    settings: withChanges(defaultSettings(capacity), { cpus, memory, disk, pids, env }),
    labels,
    expiresAt: null,
    archived,
    async furnish(db, row) {
      await change(db, row, { stepKey: key });
      await defineServices(db, row, services);
      await saveNetwork(db, caller, id, network);
    },
  });
}

/** Puts the machine's disk in the cache, unless another build was first, and deletes the machine. */
export function saveStep(
  core: Core,
  caller: Caller,
  place: Workplace,
  machine: MachineRow,
  { live = false } = {},
): Promise<CachedStep> {
  async function save(): Promise<CachedStep> {
    const { id: snapshotId } = await operate(core, machine, async (row, signal) =>
      takeSnapshot(core, caller, live ? row : await moveTo(core, row, "archived", { by: caller, signal }), {
        cause: "build",
        live,
      }),
    );
    const result = { snapshotId, environment: place.environment, createdAt: Date.now(), lastUsedAt: Date.now() };
    return core.db.transaction().execute(async (db) => {
      // The step's own key would keep its command's record for as long as any machine descends from it.
      await db.deleteFrom("commandKeys").where("holderId", "=", snapshotId).execute();
      return db
        .insertInto("cachedSteps")
        .values({ key: place.key, projectId: caller.projectId, ...result })
        .onConflict((conflict) => conflict.column("key").doUpdateSet(result))
        .returningAll()
        .executeTakeFirstOrThrow();
    });
  }
  return inStepTurn(core, place.key, async () => {
    const cached = (await useCached(core.db, place)) ?? (await save());
    await destroy(core, caller, machine, "its step is done");
    return cached;
  });
}

/** Deletes each step's machine that no build waits for: those of one step, or all. */
export async function removeUnwantedStepMachines(core: Core, key?: string): Promise<void> {
  const unwanted = liveMachines(core.db)
    // Unlike `is not null`, this uses the index.
    .where("stepKey", ">", "")
    .where((where) =>
      where.not(where.exists(where.selectFrom("builds").select("id").whereRef("currentKey", "=", "machines.stepKey"))),
    );
  const keys = key === undefined ? (await unwanted.execute()).flatMap((row) => row.stepKey ?? []) : [key];
  for (const each of new Set(keys)) {
    await inStepTurn(core, each, async () => {
      for (const row of await unwanted.where("stepKey", "=", each).execute())
        await destroy(core, system(row.projectId), row, "its build ended");
    });
  }
}
