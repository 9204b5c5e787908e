import { BerthError } from "./errors.ts";
import type { OnceRun } from "./types/tasks.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";
import { pause } from "./wire/backoff.ts";

const LONGEST_POLL_MS = 1000;
const REASON_CHARACTERS = 1000;

export interface OnceOptions extends CallOptions {
  /** Seconds that this process may be silent before others are told `outcome_unknown`. 30 by default. */
  lease?: number;
}

/** An earlier run's result, or the reason that there is none. */
function resultOf({ state, result, reason, key, taskId }: OnceRun): unknown {
  if (state === "done") return result;
  const hint = `find out what it did, then settle it as done or for a retry: task.settle(), or berth task settle ${taskId} KEY`;
  const name = JSON.stringify(key);
  if (state === "failed") throw new BerthError("once_failed", `the one run of ${name} failed: ${reason}`, { hint });
  throw new BerthError("outcome_unknown", `the outcome of ${name} is unknown: ${reason}`, { hint });
}

export async function runOnce(
  api: Api,
  reference: string,
  key: string,
  work: () => unknown,
  { lease = 30, signal }: OnceOptions = {},
): Promise<unknown> {
  const holder = crypto.randomUUID();
  const claim = (task: string, until?: AbortSignal) =>
    api.json<OnceRun & { claimed: boolean }>("claimOnce", {
      params: { task },
      json: { key, holder, lease },
      signal: until,
    });

  let run = await claim(reference, signal);
  // By id from here on: the machine may be deleted, or get another task, while the work goes on.
  const task = run.taskId;
  for (let waitMs = 25; !run.claimed && run.state === "running"; waitMs = Math.min(LONGEST_POLL_MS, waitMs * 2)) {
    await pause(waitMs, signal);
    run = await claim(task, signal);
  }
  if (!run.claimed) return resultOf(run);

  // Not under the caller's signal: what was done is reported, whoever has stopped waiting.
  const finish = (ending: { result: unknown } | { error: string }) =>
    api.json<OnceRun>("finishOnce", { params: { task }, json: { key, holder, ...ending } });
  const over = new AbortController();
  // A renewal that fails costs at worst an `unknown` for other askers, which the report then puts right.
  const renewing = setInterval(() => void Promise.allSettled([claim(task, over.signal)]), (lease * 1000) / 3);
  let value: unknown;
  try {
    value = await work();
  } catch (error) {
    const reason = (error instanceof Error ? error.message : String(error)).replaceAll("\0", "");
    await Promise.allSettled([finish({ error: reason.slice(0, REASON_CHARACTERS) })]);
    throw error;
  } finally {
    clearInterval(renewing);
    over.abort();
  }

  try {
    return resultOf(await finish({ result: value ?? null }));
  } catch (error) {
    // The work is done, so the key must not be left looking as if it might not be.
    const unstorable = error instanceof BerthError ? ["invalid_argument", "too_large"].includes(error.code) : true;
    if (unstorable) await finish({ error: "it ran to its end, but its result is not JSON that can be stored" });
    throw error;
  }
}
