import type { Machine, UpdateMachine } from "../../contract/api/machines.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { commitNetwork } from "../network/enforce.ts";
import { planNetwork } from "../network/plan.ts";
import { checkBackups } from "../objects/rows.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { checkQuota } from "../usage/quota-checks.ts";
import { admit } from "./admission.ts";
import { applyToBoot } from "./boot-spec.ts";
import { change, findMachine, type MachineRow, operate, presentMachine } from "./rows.ts";
import { archiveClock, checkSize, expiryOf, merge, withChanges } from "./settings.ts";

export async function updateMachine(
  core: Core,
  caller: Caller,
  reference: string,
  input: UpdateMachine,
): Promise<Machine> {
  const machine = await findMachine(core, caller, reference, "operate");
  checkBackups(core, input);
  checkSize(input, await core.host.capacity());

  return operate(core, machine, async (before) => {
    const settings = withChanges(fromJson(before.settings), input);
    const labels = toJson(merge("labels", fromJson(before.labels), input.labels));
    const expiresAt = input.ttl === undefined ? before.expiresAt : expiryOf(input.ttl);
    const network = await planNetwork(core, caller, { ...before, env: settings.env }, input);
    const save = (): Promise<MachineRow> =>
      core.db.transaction().execute(async (db) => {
        const clock = archiveClock(before.archivedAt, settings);
        const saved = await change(db, before, { settings: toJson(settings), labels, expiresAt, ...clock });
        await checkQuota(db, saved, { starts: saved.state !== "archived", before: fromJson(before.settings) });
        return saved;
      });
    const grows = before.state !== "archived" && settings.memory > fromJson(before.settings).memory;
    const row = await (grows ? admit(core, { id: before.id, wanted: settings.memory }, save) : save());
    try {
      await applyToBoot(core, row);
    } catch (error) {
      const { settings, labels, expiresAt } = before;
      await applyToBoot(core, await change(core.db, row, { settings, labels, expiresAt }));
      throw error;
    }
    await commitNetwork(core, caller, row, network);
    if (labels !== before.labels) await readMeter(core, row.id);
    // The idle clock starts again, so that a new, shorter limit does not strike at once.
    core.activity.touch(row.id);
    const data = { ...input, env: input.env && Object.keys(input.env) };
    await record(core.db, caller, { kind: "machine.updated", machineId: row.id, data });
    await core.store.flush();
    return presentMachine(row);
  });
}
