import { BerthError } from "../../contract/errors.ts";

const SWEEP_ABOVE = 10_000;

/** A token bucket for each name. The function that this returns throws `rate_limited` when one is empty. */
export function createRateLimit(options: {
  perSecond: number;
  burst: number;
  now?: () => number;
}): (name: string) => void {
  const { perSecond, burst, now = () => performance.now() } = options;
  /** When each bucket will be full again. */
  const fullAt = new Map<string, number>();
  const cost = 1000 / perSecond;
  return (name) => {
    const time = now();
    if (fullAt.size > SWEEP_ABOVE) for (const [other, at] of fullAt) if (at <= time) fullAt.delete(other);
    const next = Math.max(fullAt.get(name) ?? 0, time) + cost;
    if (next - time > burst * cost) {
      throw new BerthError(
        "rate_limited",
        `too many requests: the limit is ${perSecond} a second, in bursts of ${burst}`,
        {
          hint: "wait a second and try again",
        },
      );
    }
    fullAt.set(name, next);
  };
}
