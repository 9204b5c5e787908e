import { setTimeout as sleep } from "node:timers/promises";

/** Asks until the answer is yes, often at first and then less so. False if the time runs out. */
export async function eventually(
  check: () => Promise<boolean>,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  for (let pause = 1; !(await check()); pause = Math.min(pause * 1.5, 50)) {
    if (performance.now() > deadline || signal?.aborted) return false;
    await sleep(pause);
  }
  return true;
}

/** The result, or undefined once the time runs out or the signal fires. The work itself carries on. */
export function within<T>(work: Promise<T>, timeoutMs?: number, signal?: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      release();
      resolve(undefined);
    };
    // A longer delay overflows, and would fire at once.
    const timer = timeoutMs === undefined ? undefined : setTimeout(giveUp, Math.min(timeoutMs, 2 ** 31 - 1));
    const release = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
    };
    signal?.addEventListener("abort", giveUp);
    work.then(resolve, reject).finally(release);
    if (signal?.aborted) giveUp();
  });
}

/** Like `Promise.all`, but a failure is thrown only when all have ended, so that cleaning up races with nothing. */
export async function allEnded<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Runs `work` again `intervalMs` after each run ends, until disposed. */
export function repeat(intervalMs: number, work: () => Promise<void>, onError: (error: unknown) => void): Disposable {
  const timer = setTimeout(() => {
    void work()
      .catch(onError)
      .finally(() => stopped || timer.refresh());
  }, intervalMs).unref();
  let stopped = false;
  return {
    [Symbol.dispose]() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}
