/** Counts how many events each key has had in the present minute. */
export interface Allowance {
  /** False once the key has had its share. */
  take(key: string): boolean;
}

export function createAllowance(perMinute = 300, now: () => number = () => performance.now()): Allowance {
  const used = new Map<string, number>();
  let since = now();
  return {
    take(key) {
      if (now() - since >= 60_000) {
        used.clear();
        since = now();
      }
      const count = (used.get(key) ?? 0) + 1;
      used.set(key, count);
      return count <= perMinute;
    },
  };
}
