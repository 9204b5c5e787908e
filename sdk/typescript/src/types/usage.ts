import type { MachineState } from "./machines.ts";
import type { LabelFilter, Size, Timestamp } from "./values.ts";

export interface Amounts {
  /** Time on a core. Waiting is free. */
  cpuSeconds: number;
  /** Memory in use while awake, without cache. */
  memoryByteSeconds: number;
  /** Disks and snapshots, in any state. */
  storedByteSeconds: number;
  /** Through the gateway, both ways. */
  trafficBytes: number;
  /** At the prices that held at the time. */
  cost: number;
}

export interface UsageFilter {
  /** A name or an id, also of a deleted machine. */
  machine?: string;
  task?: string;
  /** The labels that a machine had at the time. */
  labels?: LabelFilter;
  /** For the operator. */
  allProjects?: boolean;
  /** A time, or a duration before now such as `"7d"`. By default, the start of this month in UTC. */
  since?: Date | string;
  until?: Date | string;
}

export type UsageGrouping = "machine" | "task" | "project" | `label:${string}`;

interface Period {
  since: Timestamp;
  until: Timestamp;
  currency: string;
}

export interface UsageReport extends Period {
  total: Amounts;
  /** `key` is an id, or the label's value, which is empty for machines without it. */
  items: (Amounts & { key: string; name: string })[];
}

export interface UsageSeries extends Period {
  /** Seconds. */
  step: number;
  /** One for every step, also where nothing was used. */
  points: (Amounts & { time: Timestamp })[];
}

export interface LiveUsage {
  currency: string;
  machines: {
    id: string;
    name: string;
    project: string;
    state: MachineState;
    /** How many it kept busy. */
    cores: number;
    memory: number;
    memoryLimit: number;
    pids: number;
    stored: number;
    trafficPerSecond: number;
    /** If it went on like this. */
    costPerHour: number;
  }[];
}

export interface Prices {
  currency: string;
  cpuHour: number;
  memoryGibHour: number;
  /** A month is 30 days. */
  storageGibMonth: number;
  trafficGib: number;
}

/** Null lifts a limit. */
export interface QuotaChanges {
  /** In any state. */
  machines?: number | null;
  /** The limits of running and sleeping machines, added up. */
  cpus?: number | null;
  memory?: Size | null;
  /** Past it, no machine is made. */
  stored?: Size | null;
  /** Cost in a calendar month, in UTC. Past it, machines sleep. */
  budget?: number | null;
}

export interface Quota {
  currency: string;
  limits: Record<keyof QuotaChanges, number | null>;
  used: Record<keyof QuotaChanges, number>;
}
