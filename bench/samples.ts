/** One row of the report. Samples are in `unit`. */
export interface Measure {
  name: string;
  unit: "ms" | "MB" | "MB/s" | "%";
  berth: number[];
  /** What Berth is compared with, measured in the same run. */
  peer?: { name: string; samples: number[] };
}

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** One after another. The first `warmUp` results are dropped. */
export async function sample(count: number, take: () => Promise<number>, warmUp = 1): Promise<number[]> {
  const samples: number[] = [];
  for (let index = 0; index < warmUp + count; index++) samples.push(await take());
  return samples.slice(warmUp);
}

export function quantile(samples: number[], fraction: number): number {
  return samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * fraction) - 1] ?? Number.NaN;
}

const round = (value: number): string => Number(value.toPrecision(value < 1 ? 2 : 3)).toLocaleString("en");

export const TABLE_HEAD = "| Measure | Berth: median (p95) | Beside it | Ratio of medians |\n|---|---|---|---|";

export function tableRow({ name, unit, berth, peer }: Measure): string {
  const cell = (samples: number[]): string =>
    `${round(quantile(samples, 0.5))} ${unit} (${round(quantile(samples, 0.95))}), n=${samples.length}`;
  if (!peer) return `| ${name} | ${cell(berth)} | | |`;
  const ratio = quantile(peer.samples, 0.5) / quantile(berth, 0.5);
  const gain = unit === "MB/s" ? 1 / ratio : ratio;
  const verdict = gain >= 1 ? `${round(gain)}× faster` : `${round(1 / gain)}× slower`;
  return `| ${name} | ${cell(berth)} | ${peer.name}: ${cell(peer.samples)} | ${verdict} |`;
}
