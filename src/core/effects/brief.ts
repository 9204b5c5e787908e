// What a brief says of the task's writes. It names routes and no content, so it needs no vault.
import type { Core } from "../core.ts";
import type { SectionMaker } from "../tasks/brief.ts";
import { countOf, type TaskView } from "../tasks/rows.ts";
import { type EffectRow, targetOf } from "./rows.ts";

const MOST_ITEMS = 200;

function lineOf(effect: EffectRow, { machine }: TaskView): string {
  const { id, method, state, status, reason, machineId, machineName } = effect;
  const by = machineId === machine?.id ? "" : ` by ${machineName}`;
  const how = state === "sent" ? status : `${state}${reason ? ` (${reason.slice(0, 160)})` : ""}`;
  return `${method} ${targetOf(effect).slice(0, 200)}${by}: ${how} [${id}]`;
}

async function itemsOf(core: Core, view: TaskView, states: EffectRow["state"][]) {
  const all = core.db
    .selectFrom("effects")
    .where("taskId", "=", view.task.id)
    .where("state", "in", states)
    // Another fork's wishes never reached the world.
    .where((where) =>
      where.or([
        where("state", "in", ["sent", "unknown"]),
        where("hold", "is distinct from", "speculative"),
        where("machineId", "=", view.machine?.id ?? ""),
      ]),
    );
  const rows = await all.selectAll().orderBy("seq", "desc").limit(MOST_ITEMS).execute();
  return { items: rows.map((row) => lineOf(row, view)), total: await countOf(all) };
}

export const unsettledEffects: SectionMaker = async (core, view) => ({
  title: "Effects that are held, rejected or of unknown outcome",
  noun: "unsettled effects",
  weight: 2,
  ...(await itemsOf(core, view, ["held", "unknown", "rejected"])),
});

export const sentEffects: SectionMaker = async (core, view) => ({
  title: "Effects sent, newest first; no rollback undoes them",
  noun: "sent effects",
  weight: 2,
  ...(await itemsOf(core, view, ["sent"])),
});
