import { hash } from "node:crypto";
import type { Logger } from "pino";
import type { Peers } from "../peers.ts";
import type { Queues } from "./queues.ts";

interface Candidacy {
  duty(): Disposable;
  spread: boolean;
  doing?: Disposable | undefined;
}

/** Every server picks the same one, and a server that comes or goes moves only its own share (rendezvous hashing). */
function bestFor(role: string, servers: string[]): string | undefined {
  const scored = servers.map((server) => ({ server, score: hash("sha256", `${role} ${server}`) }));
  return scored.sort((a, b) => (a.score < b.score ? -1 : 1))[0]?.server;
}

function standDown(candidacy: Candidacy): void {
  const { doing } = candidacy;
  candidacy.doing = undefined;
  doing?.[Symbol.dispose]();
}

export function openRoles(
  queues: Queues,
  { id, log, lookSoon }: { id: string; log: Logger; lookSoon: () => void },
): Pick<Peers, "stand"> & { look(): Promise<void> } {
  const standing = new Map<string, Candidacy>();

  async function act(key: string, candidacy: Candidacy, queue: string[]): Promise<void> {
    const best = (candidacy.spread && bestFor(key, queue)) || id;
    if (best === id) {
      candidacy.doing ??= candidacy.duty();
      return;
    }
    standDown(candidacy);
    await queues.giveWay(key, queue, best);
  }

  return {
    stand(role, duty, { spread } = { spread: false }) {
      const key = `role:${role}`;
      if (standing.has(key)) throw new Error(`this server stands for ${role} already`);
      const candidacy = { duty, spread };
      standing.set(key, candidacy);
      void queues.join(key).then(lookSoon);
      const held = new DisposableStack();
      held.defer(() => {
        standing.delete(key);
        void queues.leave(key);
      });
      held.defer(() => standDown(candidacy));
      return held;
    },
    async look() {
      const asked = new Map(standing);
      if (asked.size === 0) return;
      for (const [key, queue] of await queues.read([...asked.keys()])) {
        const candidacy = asked.get(key);
        if (!candidacy || candidacy !== standing.get(key) || queue[0] !== id) continue;
        await act(key, candidacy, queue).catch((err: unknown) =>
          log.error({ err, role: key }, "cannot take up a role"),
        );
      }
    },
  };
}
