const BILLION = 1_000_000_000n;

/** Nanoseconds since 1970, as the kernel splits them. The second part is never negative, even for an earlier time. */
export function timespecOf(time: bigint): [seconds: bigint, nanoseconds: bigint] {
  const nanoseconds = ((time % BILLION) + BILLION) % BILLION;
  return [(time - nanoseconds) / BILLION, nanoseconds];
}
