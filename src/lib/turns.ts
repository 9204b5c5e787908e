/** Runs work one at a time for each key, in the order asked. */
export interface Turns {
  take<T>(key: string, work: () => Promise<T>): Promise<T>;
  busy(key: string): boolean;
}

export function createTurns(): Turns {
  const tails = new Map<string, Promise<unknown>>();
  return {
    take(key, work) {
      const result = (tails.get(key) ?? Promise.resolve()).then(work);
      const tail: Promise<unknown> = Promise.allSettled([result]).then(
        () => tails.get(key) === tail && tails.delete(key),
      );
      tails.set(key, tail);
      return result;
    },
    busy: (key) => tails.has(key),
  };
}

/** Maps with at most `limit` calls under way. */
export async function mapLimited<T, R>(
  items: readonly T[],
  limit: number,
  work: (item: T) => Promise<R>,
): Promise<R[]> {
  const results: R[] = [];
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, worker));
  return results;
}
