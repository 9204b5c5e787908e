import type { Isolation, MachineSettings, UpdateMachine } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { formatSize, GiB, KiB, MiB } from "../../contract/units.ts";
import type { HostCapacity } from "../../host/interface/host.ts";

/** Well inside what the kernel lets a program start with, so that a command's own variables fit too. */
const VARIABLE_BYTES = 512 * KiB;

export function defaultSettings(capacity: HostCapacity): MachineSettings {
  return {
    cpus: Math.min(2, capacity.cpus),
    memory: Math.min(2 * GiB, Math.floor(capacity.memory / MiB) * MiB),
    disk: 20 * GiB,
    pids: 4096,
    env: {},
    autoResume: true,
    autoRecover: false,
    sleepAfter: null,
    archiveAfter: null,
    deleteAfter: null,
    snapshotEvery: null,
    backupEvery: null,
    snapshotBeforeCommand: false,
    selfFork: false,
    selfForkLimit: 10,
  };
}

/** Null removes an entry. */
export function merge(
  field: "labels" | "env",
  current: Record<string, string>,
  changes: Record<string, string | null> = {},
): Record<string, string> {
  const entries = Object.entries({ ...current, ...changes }).filter(
    (entry): entry is [string, string] => entry[1] !== null,
  );
  const most = field === "labels" ? LIMITS.labels : LIMITS.variables;
  if (entries.length <= most && Buffer.byteLength(entries.join()) <= VARIABLE_BYTES) return Object.fromEntries(entries);
  throw new BerthError(
    "invalid_argument",
    `${field} must have at most ${most} entries, of ${formatSize(VARIABLE_BYTES)} in all`,
    {
      hint: "remove some, or keep large values in files",
      field,
    },
  );
}

/** `input` may hold other fields too. Only settings are taken from it. */
export function withChanges(current: MachineSettings, input: UpdateMachine): MachineSettings {
  const given = Object.entries(input).filter(([name, value]) => name in current && value !== undefined);
  return { ...current, ...Object.fromEntries(given), env: merge("env", current.env, input.env) };
}

export function expiryOf(ttl: number | null): number | null {
  return ttl === null ? null : Date.now() + Math.round(ttl * 1000);
}

/** The columns that say since when a machine is archived, and when that deletes it. */
export function archiveClock(
  archivedAt: number | null,
  { deleteAfter }: MachineSettings,
): { archivedAt: number | null; deleteAt: number | null } {
  return {
    archivedAt,
    deleteAt: archivedAt === null || deleteAfter === null ? null : archivedAt + Math.round(deleteAfter * 1000),
  };
}

/** A size that this host could never give is an error in the request, not a reason to try again. */
export function checkSize(settings: Partial<Pick<MachineSettings, "cpus" | "memory">>, capacity: HostCapacity): void {
  const { cpus = 0, memory = 0 } = settings;
  const refuse = (field: string, most: string): BerthError =>
    new BerthError("invalid_argument", `${field} must be at most ${most}, which is what this host has for machines`, {
      hint: `ask for ${most} or less`,
      field,
    });
  if (cpus > capacity.cpus) throw refuse("cpus", String(capacity.cpus));
  if (memory > capacity.memory)
    throw refuse("memory", formatSize(Math.floor(capacity.memory / (GiB / 10)) * (GiB / 10)));
}

export function checkTier(isolation: Isolation, capacity: HostCapacity): void {
  if (capacity.tiers.includes(isolation)) return;
  throw new BerthError("unsupported", `isolation ${isolation} is not available on this host`, {
    hint: `use ${capacity.tiers.join(" or ")}, or install it: sudo berth setup --with ${isolation}`,
    field: "isolation",
  });
}
