import { type Allowance, createAllowance } from "./allowance.ts";

/** What the timeline keeps in memory. Losing it loses no event. */
export interface TimelineState {
  allowance: Allowance;
  /** For a preview's visitors, whose every request is not news. */
  visits: Allowance;
}

export function createTimelineState(): TimelineState {
  return {
    allowance: createAllowance({ burst: 300, perMinute: 6 }),
    visits: createAllowance({ burst: 1, perMinute: 0.1 }),
  };
}
