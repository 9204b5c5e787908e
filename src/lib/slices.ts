const SLICE = 25;

/** Maps a few at a time, and lets the event loop turn in between. For work that may never wait by itself. */
export async function inSlices<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += SLICE) {
    if (at > 0) await new Promise(setImmediate);
    results.push(...(await Promise.all(items.slice(at, at + SLICE).map(work))));
  }
  return results;
}
