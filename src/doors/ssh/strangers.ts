/** Connections that have not logged in yet. */
export interface Strangers {
  /** Returns the function that takes it off the list. */
  add(address: string, drop: () => void): () => void;
}

/**
 * Beyond the limit, the address with the most connections loses its oldest. Turning the newest away instead would let
 * anybody lock users out by holding connections open.
 */
export function createStrangers(limit: number): Strangers {
  const waiting = new Set<{ address: string; drop(): void }>();
  return {
    add(address, drop) {
      const entry = { address, drop };
      waiting.add(entry);
      if (waiting.size > limit) {
        const groups = [...Map.groupBy(waiting, (stranger) => stranger.address).values()];
        const [oldest = entry] = groups.reduce((most, group) => (group.length > most.length ? group : most));
        waiting.delete(oldest);
        oldest.drop();
      }
      return () => void waiting.delete(entry);
    },
  };
}
