// The arithmetic of usage. Times are milliseconds.
import type { Amounts, Prices } from "../../contract/api/usage.ts";
import { GiB } from "../../contract/units.ts";
import type { BootCounters } from "../../host/interface/machines.ts";
import type { Dial } from "../../store/tables/usage.ts";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
export const READ_EVERY_MS = 10_000;

export const MEASURES = ["cpuSeconds", "memoryByteSeconds", "storedByteSeconds", "trafficBytes", "cost"] as const;
export type Measure = (typeof MEASURES)[number];

export function byMeasure<T>(value: (measure: Measure) => T): Record<Measure, T> {
  return Object.fromEntries(MEASURES.map((measure) => [measure, value(measure)])) as Record<Measure, T>;
}

export const NOTHING: Amounts = byMeasure(() => 0);
export const add = (a: Amounts, b: Amounts): Amounts => byMeasure((measure) => a[measure] + b[measure]);
export const scale = (amounts: Amounts, share: number): Amounts => byMeasure((measure) => amounts[measure] * share);

export function priced(used: Partial<Amounts>, prices: Prices): Amounts {
  const all = { ...NOTHING, ...used };
  const cost =
    (all.cpuSeconds / 3600) * prices.cpuHour +
    (all.memoryByteSeconds / GiB / 3600) * prices.memoryGibHour +
    (all.storedByteSeconds / GiB / (30 * 86_400)) * prices.storageGibMonth +
    (all.trafficBytes / GiB) * prices.trafficGib;
  return { ...all, cost };
}

export const NO_BOOT: Dial = { generation: 0, cpuSeconds: 0, trafficBytes: 0, memory: null };

/** What was used between two readings. `boots` are those that ended in between, oldest first, and then the present one. */
export function advance(
  before: Dial,
  boots: BootCounters[],
  elapsedMs: number,
): { dial: Dial; used: Pick<Amounts, "cpuSeconds" | "memoryByteSeconds" | "trafficBytes"> } {
  const used = { cpuSeconds: 0, memoryByteSeconds: 0, trafficBytes: 0 };
  let dial: Dial = { ...before, memory: null };
  for (const boot of boots.filter(({ generation }) => generation >= before.generation)) {
    const from = boot.generation === dial.generation ? dial : NO_BOOT;
    const [cpuSeconds, trafficBytes] = [
      Math.max(boot.cpuSeconds, from.cpuSeconds),
      boot.trafficBytes ?? from.trafficBytes,
    ];
    used.cpuSeconds += cpuSeconds - from.cpuSeconds;
    // A gateway that was restarted counts from nothing.
    used.trafficBytes += trafficBytes - (trafficBytes < from.trafficBytes ? 0 : from.trafficBytes);
    dial = {
      generation: boot.generation,
      cpuSeconds,
      trafficBytes,
      memory: boot.state === "awake" ? boot.memory : null,
    };
  }
  if (before.memory !== null) {
    const same = boots.find(({ generation }) => generation === before.generation);
    // If it stopped while the server was away, nobody knows when, and the doubt is the user's gain.
    const awakeMs = same?.state === "awake" ? elapsedMs : Math.min(elapsedMs, 2 * READ_EVERY_MS);
    // One that has shut down holds nothing by its last reading, which says nothing of the time before.
    const mean =
      (before.memory +
        (same?.state === "ended" ? Math.max(before.memory, same.memory) : (same?.memory ?? before.memory))) /
      2;
    used.memoryByteSeconds = (mean * awakeMs) / 1000;
  }
  return { dial, used };
}

export interface Span {
  startAt: number;
  endAt: number;
}

export const floorTo = (time: number, grain: number): number => time - (time % grain);

/** At most three pieces, each inside one slot of its grain or made of whole days. So no merge blurs an hour or a day. */
export function cutToSlots({ startAt, endAt }: Span): (Span & { grain: number; slot: number })[] {
  const grain = [MINUTE, HOUR].find((size) => endAt - startAt <= size) ?? DAY;
  const first = Math.min(floorTo(startAt, grain) + grain, endAt);
  const last = Math.max(floorTo(endAt, grain), first);
  return [
    { grain, slot: floorTo(startAt, grain), startAt, endAt: first },
    { grain: 0, slot: first, startAt: first, endAt: last },
    { grain, slot: last, startAt: last, endAt },
  ].filter((piece) => piece.endAt > piece.startAt);
}

export function startOfMonth(time: number): number {
  const date = new Date(time);
  return Date.UTC(date.getUTCFullYear(), date.getUTCMonth());
}
