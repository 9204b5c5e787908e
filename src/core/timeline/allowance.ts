/** Lets each key have a burst, and a steady trickle after that. */
export interface Allowance {
  /** False if the key has had its share for now. */
  take(key: string): boolean;
}

export function createAllowance(
  { burst, perMinute }: { burst: number; perMinute: number },
  now: () => number = () => performance.now(),
): Allowance {
  const cost = 60_000 / perMinute;
  /** When each key will have its whole burst again. */
  const wholeAt = new Map<string, number>();
  let sweptAt = now();
  return {
    take(key) {
      const time = now();
      if (time - sweptAt > 60_000) {
        for (const [each, at] of wholeAt) if (at <= time) wholeAt.delete(each);
        sweptAt = time;
      }
      const owed = Math.max(0, (wholeAt.get(key) ?? 0) - time);
      if (owed > (burst - 1) * cost) return false;
      wholeAt.set(key, time + owed + cost);
      return true;
    },
  };
}
