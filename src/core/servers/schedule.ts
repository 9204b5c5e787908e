import { repeat } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";

export type Every = (intervalMs: number, what: string, work: (core: Core) => Promise<void>) => void;

export interface Schedule extends Disposable {
  /** For a job that is about the whole database. Only the leader runs it. */
  every: Every;
  /** For a job that is about this server's own connections, or the hosts that it looks after. */
  everywhere: Every;
}

/** A server that comes to lead runs `first` before any of the leader's jobs. */
export async function openSchedule(core: Core, first: () => Promise<void>): Promise<Schedule> {
  const timers = new DisposableStack();
  let leads = false;
  let begun: Promise<void> | undefined;

  function begin(): Promise<void> {
    begun ??= first().catch((error: unknown) => {
      begun = undefined;
      throw error;
    });
    return begun;
  }
  timers.use(
    core.peers.stand("leader", () => {
      leads = true;
      return { [Symbol.dispose]: () => void (leads = false) };
    }),
  );
  if (leads) await begin();

  const everywhere: Every = (intervalMs, what, work) =>
    void timers.use(
      repeat(
        intervalMs,
        () => work(core),
        (err) => core.log.error({ err }, `cannot ${what}`),
      ),
    );
  return {
    everywhere,
    every: (intervalMs, what, work) =>
      everywhere(intervalMs, what, async () => (leads ? begin().then(() => work(core)) : undefined)),
    [Symbol.dispose]: () => timers.dispose(),
  };
}
