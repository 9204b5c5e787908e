// What the server has acknowledged, and so what must be true. Work that was cut off may have happened or not.
import { hash } from "node:crypto";
import type { MachineState } from "@berth/sdk";

export const WORK = "/root/work";
export const VOLUME = { name: "common", path: "/data" };
export const ABSENT = "absent";

export const digestOf = (content: string | Uint8Array): string => hash("sha256", content);

export interface Disk {
  /** The digests that each file may have. There is one, unless a change was cut off. */
  files: Map<string, string[]>;
  /** The command that has run under each key. */
  keys: Map<string, string>;
}

export const emptyDisk = (): Disk => ({ files: new Map(), keys: new Map() });

/** What a fork takes from its parent. */
export interface Settings {
  /** Both a label and a variable. */
  tag: string;
  hasService: boolean;
  mayRead: boolean;
  checkpoint?: string | undefined;
}

export interface Subject extends Settings {
  id: string;
  name: string;
  taskId: string;
  disk: Disk;
  /** Undefined after a step that failed, and where several clients are at work. */
  state: MachineState | undefined;
  /** Every client uses it at once. */
  isCommon: boolean;
  /** When something last happened that may end its commands. */
  upsetAt: number;
  /** When the last command began that ran to its end. */
  answeredAt: number;
}

/** A command or a file call has been answered. */
export function noteAwake(subject: Subject): void {
  if (!subject.isCommon) subject.state = "running";
}

export interface Saved extends Pick<Settings, "tag" | "hasService"> {
  id: string;
  disk: Disk;
}

export interface Background {
  id: string;
  subject: Subject;
  output: string;
  /** Whether a fault or a stop explains its interruption. */
  mayBeCut: () => boolean;
}

/** Everything under a token of its own, with whether the client heard that it was done. */
export type Attempts = Map<string, { taskId: string; acknowledged: boolean }>;

export function emptyModel() {
  return {
    machines: new Set<Subject>(),
    snapshots: new Set<Saved>(),
    volume: emptyDisk(),
    background: [] as Background[],
    effects: new Map() as Attempts,
    checkpoints: new Map() as Attempts,
    decisions: new Map() as Attempts,
  };
}
export type Model = ReturnType<typeof emptyModel>;

/** Until `work` succeeds, the file may be as it was, as `halfway` or as intended. */
export async function changeFile<T>(
  disk: Disk,
  name: string,
  { to, halfway = [] }: { to: string[]; halfway?: string[] },
  work: () => Promise<T>,
): Promise<T> {
  disk.files.set(name, [...(disk.files.get(name) ?? [ABSENT]), ...halfway, ...to]);
  const result = await work();
  disk.files.set(name, to);
  return result;
}

export async function attempt(attempts: Attempts, token: string, taskId: string, work: () => Promise<unknown>) {
  attempts.set(token, { taskId, acknowledged: false });
  await work();
  attempts.set(token, { taskId, acknowledged: true });
}

/** `found` has a digest for each file that is there. */
export function differences({ files }: Disk, found: Map<string, string>): string[] {
  return [...new Set([...files.keys(), ...found.keys()])].flatMap((name) => {
    const [allowed, digest] = [files.get(name) ?? [ABSENT], found.get(name) ?? ABSENT];
    if (allowed.includes(digest)) return [];
    if (digest === ABSENT) return `${name} is lost`;
    return allowed.every((each) => each === ABSENT) ? `${name} should not exist` : `${name} has the wrong content`;
  });
}

/** What was acknowledged is in `found` once, and what was only attempted once at most. */
export function miscounts(attempts: Attempts, found: string[]): string[] {
  const counts = Map.groupBy(found, (token) => token);
  return [...new Set([...attempts.keys(), ...found])].flatMap((token) => {
    const count = counts.get(token)?.length ?? 0;
    if (!attempts.has(token)) return `${token} was never asked for`;
    if (count > 1) return `${token} is there ${count} times`;
    return count === 0 && attempts.get(token)?.acknowledged ? `${token} is lost` : [];
  });
}
