import type { TimelineEvent } from "../../contract/api/timeline.ts";
import { fromJson } from "../../store/json.ts";
import type { Row } from "../../store/tables.ts";
import { timeOf } from "../pages.ts";
import type { Data } from "./content.ts";

export type EventRow = Row<"events">;

/** A row that was tampered with is still shown, and then fails its hash. */
export function dataOf({ data }: Pick<EventRow, "data">): Data {
  try {
    return { ...fromJson(data) };
  } catch {
    return { unreadable: data };
  }
}

/** What an event's hash covers. */
export function contentOf(row: Omit<EventRow, "seq" | "hash">): Omit<TimelineEvent, "cursor" | "hash"> {
  const { kind, actor, summary, projectId, machineId, machineName, taskId } = row;
  return {
    version: 1,
    time: timeOf(row.time),
    kind,
    actor,
    summary,
    projectId,
    machineId,
    machineName,
    taskId,
    data: dataOf(row),
    previous: { project: row.previousInProject, machine: row.previousInMachine, task: row.previousInTask },
  };
}

export function presentEvent(row: EventRow): TimelineEvent {
  return { cursor: String(row.seq), ...contentOf(row), hash: row.hash };
}
