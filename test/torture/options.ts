import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { parseDuration } from "../../src/contract/units.ts";

export const USAGE = `usage: npm run torture -- [--seed N] [--steps N | --duration D] [--clients N]
  --seed N       decides the plan; random by default
  --steps N      how many operations come before the closing round; 300 by default
  --duration D   or for how long they go on, such as 90s or 10m
  --clients N    how many work at once, from 1 to 32; 4 by default`;

/** One of `steps` and `seconds` bounds the run. */
export interface Options {
  seed: number;
  clients: number;
  steps?: number;
  seconds?: number;
}

function whole(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new Error(`--${flag} must be a whole number from ${least} to ${most}, not "${text}"`);
}

/** Undefined if they ask for help. */
export function readOptions(args: string[]): Options | undefined {
  const text = { type: "string" } as const;
  const options = {
    seed: text,
    steps: text,
    duration: text,
    clients: text,
    help: { type: "boolean", short: "h" },
  } as const;
  const { seed, steps, duration, clients = "4", help } = parseArgs({ args, options }).values;
  if (help) return undefined;
  const common = {
    seed: seed === undefined ? randomInt(1_000_000) : whole("seed", seed, 0, 2 ** 32 - 1),
    clients: whole("clients", clients, 1, 32),
  };
  if (duration === undefined) return { ...common, steps: whole("steps", steps ?? "300", 1, 1_000_000) };
  if (steps !== undefined) throw new Error("--steps and --duration cannot both be given");
  const seconds = parseDuration(duration) ?? 0;
  if (seconds < 1 || seconds > 86_400) throw new Error(`--duration must be from 1s to 1d, not "${duration}"`);
  return { ...common, seconds };
}
