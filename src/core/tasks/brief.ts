import type { Brief } from "../../contract/api/tasks.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { sentEffects, unsettledEffects } from "../effects/brief.ts";
import { fileAttempts } from "./attempts.ts";
import * as own from "./brief-sections.ts";
import { fitBrief, type Section } from "./budget.ts";
import { findTask, type TaskView } from "./rows.ts";

/** A section with no items is left out. */
export type SectionMaker = (core: Core, view: TaskView) => Promise<Section>;

/** Most important first. */
const SECTIONS: SectionMaker[] = [
  own.prompt,
  own.lastCheckpoint,
  own.outcome,
  own.unsettledKeys,
  unsettledEffects,
  own.decisions,
  own.failures,
  own.finishedKeys,
  sentEffects,
  own.otherBranches,
  own.successes,
];

export async function getBrief(
  core: Core,
  caller: Caller,
  reference: string,
  query: { budget: number },
): Promise<Brief> {
  const view = await findTask(core, caller, reference, "read");
  const { task, machine } = view;
  await fileAttempts(core, task.id);
  const sections: Section[] = [];
  for (const make of SECTIONS) sections.push(await make(core, view));
  const heading = `# Task ${task.id}${task.endedAt === null ? "" : " (ended)"}${machine ? `, in machine ${machine.name}` : ""}`;
  return fitBrief(heading, sections, query.budget);
}
