import type { Effect } from "@berth/sdk";
import { ago } from "./cells.ts";
import type { Columns } from "./table.ts";

const stateOf = ({ state, inFlight }: Effect) => (inFlight ? "in flight" : state);

export const EFFECT_COLUMNS: Columns<Effect> = {
  ID: (effect) => effect.id,
  MACHINE: (effect) => effect.machineName,
  STATE: stateOf,
  STATUS: (effect) => effect.status,
  REPLAYS: (effect) => effect.replays,
  MADE: (effect) => ago(effect.createdAt),
  REQUEST: (effect) => `${effect.method} ${effect.target}`,
};

export function summaryOf(effect: Effect): string {
  const { id, method, target, status, reason } = effect;
  return `${id} ${stateOf(effect)}: ${method} ${target}${(reason ?? status) ? ` (${reason ?? status})` : ""}`;
}

/** The request is indented, so that none of its lines can pass for one of Berth's. */
export function describeEffect(effect: Effect): string[] {
  const { request, machineName, createdAt, replays, decidedBy } = effect;
  const facts = [`made by ${machineName} ${ago(createdAt)}`, `matched by ${effect.matchedBy}`];
  if (replays > 0) facts.push(`replays: ${replays}`);
  if (decidedBy) facts.push(`decided by ${decidedBy}`);
  const lines = request
    ? [
        `${effect.method} ${request.url}`,
        ...request.headers.map(({ name, value }) => `${name}: ${value}`),
        "",
        ...request.body.split(/\r?\n/),
      ].map((line) => `  ${line}`.trimEnd())
    : ["Its request is no longer readable."];
  return [
    summaryOf(effect),
    facts.join("; "),
    "",
    ...lines,
    ...(request?.truncated ? ["The body is longer than this."] : []),
  ];
}
