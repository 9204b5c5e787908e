import { createTurns } from "../../../lib/turns.ts";
import type { SharedTurns } from "../peers.ts";
import type { Queues } from "./queues.ts";

/** A server's own callers queue in memory, so it stands in each row once, and busy servers alternate. */
export function openTurns(queues: Queues, id: string): SharedTurns & { look(): Promise<void> } {
  const here = createTurns();
  const waiting = new Map<string, () => void>();

  async function acquire(key: string): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    waiting.set(key, resolve);
    if (!(await queues.join(key))) await promise;
    waiting.delete(key);
  }

  return {
    take: (key, work) =>
      here.take(key, async () => {
        await acquire(key);
        try {
          return await work();
        } finally {
          void queues.leave(key);
        }
      }),
    busy: (key) => here.busy(key),
    taken: async (key) => here.busy(key) || (await queues.read([key])).has(key),
    async look() {
      // Copied, so that what is read now is not taken for an answer to a later wait.
      const asked = new Map(waiting);
      if (asked.size === 0) return;
      for (const [key, [first]] of await queues.read([...asked.keys()])) if (first === id) asked.get(key)?.();
    },
  };
}
