import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { record } from "./record.ts";

/** A page is many requests, so each kind of visitor to a port is recorded once in ten minutes. */
export function noteVisit(core: Core, visitor: Caller, machineId: string, port: number): void {
  if (!core.timeline.visits.take(`${machineId} ${port} ${visitor.actor}`)) return;
  inBackground(
    core,
    "record a visit",
    record(core.db, visitor, { kind: "preview.visited", machineId, data: { port } }),
  );
}
