import { type Core, inBackground } from "../core.ts";
import type { Schedule } from "../servers/schedule.ts";
import { forgetRemovedDisks, lookWhereDue, noteWrittenDisks } from "./pace.ts";
import { reportDropped } from "./rationed.ts";
import { expireEvents, forgetDeletedProjects } from "./retention.ts";
import { indexEvents } from "./search.ts";

/** What time asks of the timeline. */
export function tendTimeline(core: Core, { every, everywhere }: Schedule): void {
  const retentionMs = core.settings.timelineRetention * 1000;
  inBackground(core, "find written disks", noteWrittenDisks(core));
  everywhere(30_000, "find written disks", () => noteWrittenDisks(core));
  everywhere(1000, "look inside machines", () => lookWhereDue(core));
  every(30_000, "forget removed disks", () => forgetRemovedDisks(core));
  every(2000, "index events", () => indexEvents(core.db));
  every(10_000, "report dropped events", () => reportDropped(core));
  every(60_000, "forget deleted projects", () => forgetDeletedProjects(core.db));
  every(Math.min(600_000, retentionMs), "expire events", () => expireEvents(core.db, Date.now() - retentionMs));
}
