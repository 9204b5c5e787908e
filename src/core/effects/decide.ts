// What becomes of a write, given what its task has done. It must not go out twice, and must not be swallowed if it was meant.
import type { EffectState, Hold } from "../../contract/api/effects.ts";
import type { Write } from "../../contract/network/ledger.ts";

/** How long a person's "no" answers a retry, before they are asked again. */
export const REJECTION_STANDS_MS = 10 * 60_000;

export interface Entry
  extends Pick<Write, "method" | "kind" | "path" | "url" | "print" | "key" | "honouredKey" | "slot"> {
  id: string;
  seq: number;
  machineId: string;
  state: EffectState;
  inFlight: boolean;
  /** Its request is stored, and can yet be sent. */
  pending: boolean;
  hold: Hold | null;
  repeats: string | null;
  status: number | null;
  updatedAt: number;
  /** To the asking machine: `told` of its outcome (or still waiting for that), `asked` in vain, or forgotten. */
  known: "told" | "asked" | "no";
}

export interface Circumstances {
  machineId: string;
  now: number;
  speculative: boolean;
  /** The ledger came from a back-up, and may lack writes that were sent. */
  hasGap: boolean;
}

export type Step =
  | { do: "send"; repeats?: Entry | undefined }
  | { do: "hold"; why: Hold; repeats?: Entry | undefined }
  /** It is that effect again, and shares its fate. If a later write `overwrote` that one, the upstream is owed this. */
  | { do: "join"; effect: Entry; overwritten?: boolean }
  | { do: "refuse"; why: "rejected" | "key reused"; effect: Entry };

/** It has happened, or may have, or may yet. */
const counts = ({ state, pending }: Entry) => pending || state === "sent" || state === "unknown";

const isBeneath = (path: string, parent: string) => parent !== "/" && path.startsWith(parent.replace(/\/?$/, "/"));

/** Whether the order of these two matters. Only a write that can safely go out again is given the benefit of the doubt. */
function interferes(write: Write, other: Entry): boolean {
  if (write.kind === "push") return other.slot === write.slot;
  if (write.kind === "add") return other.url === write.url && other.method === "DELETE";
  const isRelated =
    other.path !== write.path && (isBeneath(other.path, write.path) || isBeneath(write.path, other.path));
  return other.url === write.url || (write.kind === "set" && isRelated);
}

type Target = Pick<Write, "method" | "kind" | "path" | "url">;

/** Whether what `earlier` has set no longer stands after `later`, at the same origin. */
export function overwrites(later: Target, earlier: Target): boolean {
  if (later.url === earlier.url) return later.kind === "set" || later.kind === "change";
  const isAbove = later.path !== earlier.path && isBeneath(earlier.path, later.path);
  return isAbove && later.method === "DELETE" && earlier.method !== "DELETE";
}

/** Whether an owed write need no longer be sent. One that is only held may never take its place, and a new PATCH builds on it. */
export function supersedes(write: Target, step: Step, owed: Target): boolean {
  // A DELETE that went out late would take along what has since been replayed beneath it.
  const isAtRisk = write.url !== owed.url && overwrites(owed, write);
  if (step.do === "join") return step.effect.state === "sent" && (overwrites(write, owed) || isAtRisk);
  return step.do === "send" && write.kind === "set" && write.url === owed.url;
}

export function isSafeToRepeat(write: Pick<Write, "kind" | "honouredKey">, first: Pick<Entry, "honouredKey">): boolean {
  if (write.kind === "set" || write.kind === "push") return true;
  return write.honouredKey !== null && write.honouredKey === first.honouredKey;
}

function visibleTo(write: Write, history: Entry[], { machineId }: Circumstances): Entry[] {
  return history.filter((entry) => {
    const isOwn = entry.machineId === machineId;
    const isUnsent = entry.state === "held" || entry.state === "failed" || entry.state === "rejected";
    if (entry.hold === "overwritten" && isUnsent) return false;
    // Another fork's wishes are no part of this machine's world.
    if (entry.hold === "speculative" && isUnsent) return isOwn;
    if (write.mode !== "pass") return true;
    // Nothing is replayed under `pass`, but what was held for this machine is not sent a second time.
    return isOwn && entry.hold !== null && (entry.state !== "unknown" || entry.inFlight || entry.pending);
  });
}

/** Once a machine has dealt with a later write to the same thing, an earlier one is behind it. This is how far it has come. */
function reachedBy(write: Write, history: Entry[], { machineId }: Circumstances): number {
  function isDealtWith(entry: Entry): boolean {
    if (entry.known === "told") return true;
    if (entry.known === "no" && !(entry.pending && entry.machineId === machineId)) return false;
    // A machine retries, in any order, all that waits for a person.
    const isAwaited = entry.hold !== null && entry.hold !== "speculative";
    return !isAwaited || (write.kind === "set" && entry.url === write.url);
  }
  return history.findLast((entry) => counts(entry) && interferes(write, entry) && isDealtWith(entry))?.seq ?? 0;
}

/** The earlier effect that this write repeats, if any. */
function matchOf(write: Write, twins: Entry[], reached: number, now: number): Entry | undefined {
  const retried = new Set(twins.filter(counts).map(({ repeats }) => repeats));
  // A refusal that came after its client had gone is still that client's to hear.
  const isUnheard = ({ state, known, status }: Entry) => state === "failed" && known === "asked" && status !== null;
  const live = twins.filter((entry) => !retried.has(entry.id) && (counts(entry) || isUnheard(entry)));
  if (write.key !== null) return live.find(({ state }) => state === "sent") ?? live.findLast(counts) ?? live[0];

  // A write that had no answer may be retried whatever came between, and must not then go out twice.
  const mayBeRetried = (entry: Entry) =>
    counts(entry) &&
    entry.hold !== "speculative" &&
    (entry.state !== "sent" || entry.known === "asked") &&
    !isSafeToRepeat(write, entry);
  const open = live.filter(
    (entry) =>
      entry.known !== "told" && (entry.pending || entry.inFlight || now - entry.updatedAt < write.window * 1000),
  );
  return open.find(({ seq }) => seq >= reached) ?? open.find(mayBeRetried);
}

const mayHaveArrived = ({ state }: Entry) => state === "sent" || state === "unknown";

function isOverwritten(write: Write, match: Entry, history: Entry[]): boolean {
  if (write.kind !== "set" || write.key !== null) return false;
  const last = history.findLast((entry) => mayHaveArrived(entry) && overwrites(entry, write));
  return last !== undefined && last.seq > match.seq && last.print !== write.print;
}

/** A PATCH that was made on top of one PUT is not the same write on top of another, which the upstream is owed. */
function hasAnotherBase(write: Write, match: Entry, all: Entry[]): boolean {
  const sets = all.filter(({ kind, url }) => kind === "set" && url === write.url);
  const owed = sets.find(({ hold, state, known }) => hold === "overwritten" && state === "held" && known === "told");
  if (write.kind !== "change" || write.key !== null || !owed) return false;
  return sets.findLast((entry) => mayHaveArrived(entry) && entry.seq < match.seq)?.print !== owed.print;
}

/** `all` is the task's effects at the write's origin, oldest first. Any that are unrelated to it may be left out. */
export function decideWrite(write: Write, all: Entry[], circumstances: Circumstances): Step {
  const { machineId, now, speculative, hasGap } = circumstances;
  const history = visibleTo(write, all, circumstances);
  const twins = history.filter(({ key, print }) => (write.key === null ? print === write.print : key === write.key));
  const asks = write.mode === "ask" ? "ask" : write.mode === "once" && hasGap ? "restored" : undefined;
  const leave = speculative ? "speculative" : asks;

  function afresh(repeats?: Entry, why: Hold | undefined = leave): Step {
    if (!why) return { do: "send", repeats };
    const last = twins.findLast((entry) => entry.machineId === machineId);
    const stands =
      last?.state === "rejected" && last.hold !== "speculative" && now - last.updatedAt < REJECTION_STANDS_MS;
    return stands ? { do: "refuse", why: "rejected", effect: last } : { do: "hold", why, repeats };
  }

  const reached = write.key === null ? reachedBy(write, history, circumstances) : 0;
  const match = matchOf(write, twins, reached, now);
  if (!match || hasAnotherBase(write, match, all)) return afresh();
  if (write.matchedBy === "key" && match.print !== write.print)
    return { do: "refuse", why: "key reused", effect: match };
  const isQueued = match.pending && match.hold === "speculative" && match.machineId === machineId;
  if (match.inFlight || match.state === "held" || match.state === "failed" || isQueued)
    return { do: "join", effect: match };

  // Two long bodies that begin alike may or may not be the same, and a git server knows best whether it has a push.
  const isCertain = match.state === "sent" && (write.whole || write.key !== null) && write.kind !== "push";
  // This is either its late retry or a new wish.
  const isBehind = match.seq < reached && match.hold === null;
  if (!isCertain || isBehind) {
    const repeats = match.state === "unknown" || isBehind ? match : undefined;
    return afresh(repeats, isSafeToRepeat(write, match) ? leave : speculative ? "speculative" : "unknown");
  }
  if (!isOverwritten(write, match, history)) return { do: "join", effect: match };
  return leave ? afresh() : { do: "join", effect: match, overwritten: true };
}
