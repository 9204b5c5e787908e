// A client counts only its pauses against its patience, and not its tries. If every try waited for a silent store, a
// minute of patience would last a quarter of an hour. So a slow failure stands as the answer for a while.
import { hasCode } from "../../contract/errors.ts";

const SLOW_MS = 10_000;
const STANDS_MS = 20_000;

export function rememberOutages(): <T>(work: () => Promise<T>) => Promise<T> {
  let outage: { error: Error; until: number } | undefined;
  return async (work) => {
    const began = performance.now();
    if (outage && began < outage.until) throw outage.error;
    try {
      return await work();
    } catch (error) {
      const now = performance.now();
      if (hasCode(error, "unavailable") && now - began >= SLOW_MS) outage = { error, until: now + STANDS_MS };
      throw error;
    }
  };
}
