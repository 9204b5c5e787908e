/** The `count` cores that the fewest other machines have. Those in `keep` go first, so that a resize moves little. */
export function chooseCores(options: {
  available: readonly number[];
  count: number;
  others: Iterable<readonly number[]>;
  keep?: readonly number[];
}): number[] {
  const load = new Map<number, number>();
  for (const cores of options.others) for (const core of cores) load.set(core, (load.get(core) ?? 0) + 1);
  for (const core of options.keep ?? []) load.set(core, -1);
  return options.available
    .toSorted((a, b) => (load.get(a) ?? 0) - (load.get(b) ?? 0))
    .slice(0, options.count)
    .sort((a, b) => a - b);
}
