import type { ShortList } from "../types/values.ts";

export function shortList<Item>(page: Promise<{ items: Item[] }>): ShortList<Item> {
  const all = page.then(({ items }) => items);
  return Object.assign(all, {
    toArray: () => all,
    async *[Symbol.asyncIterator]() {
      yield* await all;
    },
  });
}
