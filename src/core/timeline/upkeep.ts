import type { Core } from "../core.ts";
import { reportDropped } from "./rationed.ts";
import { expireEvents } from "./retention.ts";
import { indexEvents } from "./search.ts";

/** What time asks of the timeline. */
export function tendTimeline(core: Core, every: (ms: number, what: string, work: () => Promise<void>) => void): void {
  const retentionMs = core.settings.timelineRetention * 1000;
  every(2000, "index events", () => indexEvents(core.db));
  every(10_000, "report dropped events", () => reportDropped(core));
  every(Math.min(600_000, retentionMs), "expire events", () => expireEvents(core.db, Date.now() - retentionMs));
}
