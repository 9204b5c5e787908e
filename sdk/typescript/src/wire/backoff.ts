import { BerthError, ConnectionError } from "../errors.ts";

export interface RetryOptions {
  /** Seconds to keep trying a server that has not been reached yet. 1 by default. */
  firstContact?: number;
  /** Seconds to keep trying a server that went away or is busy. 60 by default. */
  outage?: number;
  /** Told of each failure that is about to be tried again. */
  onRetry?(error: BerthError): void;
}

const FIRST_DELAY_MS = 25;
const LONGEST_DELAY_MS = 2000;

export interface Backoff {
  /** Waits until the next try, or throws `error` if there should be none. */
  after(error: unknown): Promise<void>;
  /** The call made progress, so the next failure starts a new outage. */
  reset(): void;
}

/** One call's patience. Time spent connected does not use it up, since a call may rightly wait for hours. */
export function backoff(options: RetryOptions & { reached(): boolean; signal?: AbortSignal }): Backoff {
  const { firstContact = 1, outage = 60, signal } = options;
  let failures = 0;
  let spentMs = 0;
  let triedAt = Date.now();

  return {
    async after(error) {
      signal?.throwIfAborted();
      if (!isPassing(error)) throw error;
      if (error instanceof ConnectionError && !error.connected) spentMs += Date.now() - triedAt;
      const leftMs = (options.reached() ? outage : firstContact) * 1000 - spentMs;
      const askedMs = (error.retryAfter ?? 0) * 1000;
      if (leftMs <= askedMs) throw error;
      options.onRetry?.(error);
      const ceiling = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** failures++);
      const delayMs = Math.min(leftMs, askedMs + ceiling * (0.5 + Math.random() / 2));
      spentMs += delayMs;
      await pause(delayMs, signal);
      triedAt = Date.now();
    },
    reset() {
      failures = 0;
      spentMs = 0;
      triedAt = Date.now();
    },
  };
}

function isPassing(error: unknown): error is BerthError {
  if (error instanceof ConnectionError) return !error.permanent;
  return error instanceof BerthError && (error.code === "rate_limited" || error.code === "unavailable");
}

export function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const onAbort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", onAbort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}
