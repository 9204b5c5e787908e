import { type Allowance, createAllowance } from "./allowance.ts";

/** What the timeline keeps in memory. Losing it loses no event. */
export interface TimelineState {
  allowance: Allowance;
  /** For a preview's visitors, whose every request is not news. */
  visits: Allowance;
  /** For looks inside a machine that no command asked for. */
  looks: Allowance;
  /** The machines in which something may have happened since the last look, and what says so. */
  due: Map<string, "command" | "guest">;
  restUntil: Map<string, number>;
  diskVersions: Map<string, string>;
}

export function createTimelineState(): TimelineState {
  return {
    allowance: createAllowance({ burst: 300, perMinute: 6 }),
    visits: createAllowance({ burst: 1, perMinute: 0.1 }),
    looks: createAllowance({ burst: 60, perMinute: 2 }),
    due: new Map(),
    restUntil: new Map(),
    diskVersions: new Map(),
  };
}
