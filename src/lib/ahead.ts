const AT_ONCE = 4;

/** Maps in order, with a few calls under way. */
export async function* ahead<T, R>(items: AsyncIterable<T> | Iterable<T>, work: (item: T) => Promise<R>) {
  const pending: Promise<R>[] = [];
  let settled: Promise<unknown> = Promise.resolve();
  try {
    for await (const item of items) {
      const result = work(item);
      pending.push(result);
      settled = Promise.allSettled([settled, result]).then(() => undefined);
      if (pending.length > AT_ONCE) yield* pending.splice(0, 1);
    }
    yield* pending.splice(0);
  } finally {
    await settled;
  }
}
